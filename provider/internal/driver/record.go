package driver

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"
)

// Format is the version of everything that is stored about an environment.
const Format = 1

// Record is what deck remembers of a cluster. It is stored in each of the cluster's nodes, or its folder, so that it
// is the same for every user of a Docker engine and goes when the cluster does.
type Record struct {
	FormatVersion int `json:"formatVersion"`
	// Made is false for a cluster that deck found.
	Made     bool      `json:"made"`
	Origin   string    `json:"origin,omitempty"`
	Instance string    `json:"instance,omitempty"`
	Created  time.Time `json:"created,omitzero"`
	Expires  time.Time `json:"expires,omitzero"`
	// Config is a digest of the settings that can't change after creation.
	Config     string            `json:"config,omitempty"`
	MovedPorts map[int]int       `json:"movedPorts,omitempty"`
	Images     map[string]string `json:"images,omitempty"`
	// Starting is set from the beginning of a restart to its end.
	Starting bool `json:"starting,omitempty"`
	// Guests holds the origins of the other Deckfiles that have used it.
	Guests []string `json:"guests,omitempty"`
	// Parts names its containers, so that the loss of one is noticed.
	Parts []string `json:"parts,omitempty"`
}

// Equal reports whether other, which may be nil, says the same.
func (r Record) Equal(other *Record) bool { return other != nil && reflect.DeepEqual(r, *other) }

// Expired reports whether the cluster has a TTL that is over.
func (r Record) Expired() bool { return !r.Expires.IsZero() && !time.Now().Before(r.Expires) }

// Encode returns the stored form.
func (r Record) Encode() []byte {
	data, _ := json.Marshal(r) // every field is of a type that encodes
	return data
}

// DecodeRecord reads the stored form. It fails only on a later format.
func DecodeRecord(cluster string, data []byte) (*Record, error) {
	var r Record
	err := json.Unmarshal(data, &r)
	if r.FormatVersion > Format {
		return nil, fmt.Errorf("cluster %s was made by a later deck (format %d). Upgrade deck", cluster, r.FormatVersion)
	}
	if err != nil {
		// With its record unreadable, the cluster counts as someone else's, and is never deleted unasked.
		return &Record{FormatVersion: Format}, nil
	}
	return &r, nil
}
