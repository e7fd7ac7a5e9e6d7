package provider

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"
)

const recordFormat = 1

// record is what deck remembers of a cluster. It is stored in the cluster's first node, or its folder, so that it
// is the same for every user of a Docker engine and goes when the cluster does.
type record struct {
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
}

func (r record) equal(other *record) bool { return other != nil && reflect.DeepEqual(r, *other) }

func (r record) encode() []byte {
	data, _ := json.Marshal(r) // every field is of a type that encodes
	return data
}

func decodeRecord(cluster string, data []byte) (*record, error) {
	var r record
	err := json.Unmarshal(data, &r)
	if r.FormatVersion > recordFormat {
		return nil, fmt.Errorf("cluster %s was made by a later deck (format %d). Upgrade deck", cluster, r.FormatVersion)
	}
	if err != nil {
		// With its record unreadable, the cluster counts as someone else's, and is never deleted unasked.
		return &record{FormatVersion: recordFormat}, nil
	}
	return &r, nil
}
