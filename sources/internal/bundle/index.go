// Package bundle reads and writes the archive that replays a deck with no network, and redacts one to make a report.
package bundle

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/imageset"
	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/load"
)

// A bundle has the oldest format that can hold it. An older release would pass over images and their pins in silence.
const (
	sourcesFormat = 1
	imagesFormat  = 2
)

const indexName = "bundle.json"

// index says what a bundle's archive holds.
type index struct {
	FormatVersion int               `json:"formatVersion"`
	Deckfile      bundledFile       `json:"deckfile"`
	Deck          string            `json:"deck"`
	Report        bool              `json:"report,omitempty"`
	Vars          map[string]string `json:"vars,omitempty"`
	ClusterFiles  []bundledFile     `json:"clusterFiles,omitempty"`
	Sources       []bundledSource   `json:"sources"`
	// Defaults names those of Vars that were left at their defaults, so that an edit of one counts once it is unpacked.
	Defaults []string `json:"defaults,omitempty"`
	// SplitsHelmArgs is set if the Deckfile has an entry of helmArgs that earlier releases took for one flag and its value.
	SplitsHelmArgs bool `json:"splitsHelmArgs,omitempty"`
	// Outcome is how the deck fared for the author of a report. A report by an earlier release has none.
	Outcome *outcome.Outcome `json:"outcome,omitempty"`
	// Images have their blobs after all other files, so that the rest can be read without them.
	Images []imageset.Image `json:"images,omitempty"`
}

// files returns all that it names, apart from the images.
func (i index) files() []bundledFile {
	entries := append(slices.Clone(i.ClusterFiles), i.Deckfile)
	for _, s := range i.Sources {
		entries = append(entries, slices.Concat(s.Manifests, s.Chart, s.Values, s.SetFiles)...)
	}
	return entries
}

// ReportID is the same for a report wherever it lies, packed or not, and whatever has been edited in it since.
func (i index) ReportID() string {
	identity := index{Outcome: i.Outcome, Deckfile: i.Deckfile, Sources: i.Sources}
	encoded, _ := json.Marshal(identity) // it was read from JSON
	return fmt.Sprintf("%.6x", sha256.Sum256(encoded))
}

type bundledSource struct {
	Name string `json:"name"`
	// ListedIn names the included Deckfile that has it, and is empty for the bundle's own.
	ListedIn string `json:"listedIn,omitempty"`
	// Request is a digest of the fields that decide what is fetched.
	Request string `json:"request"`
	// Namespace is set if the files hold only for a source with that namespace.
	Namespace string `json:"namespace,omitempty"`
	// Error says why the source couldn't be fetched when the bundle was made.
	Error string `json:"error,omitempty"`
	// Manifests holds the Deckfile of a source of type deck, unless that is the bundle's own.
	Manifests []bundledFile `json:"manifests,omitempty"`
	Chart     []bundledFile `json:"chart,omitempty"`
	Values    []bundledFile `json:"values,omitempty"`
	SetFiles  []bundledFile `json:"setFiles,omitempty"`
}

type bundledFile struct {
	// Name is what the source calls the file, and Path is where the archive holds it.
	Name   string `json:"name"`
	Path   string `json:"path"`
	Digest string `json:"digest"`
}

// request digests what a source asks to be fetched. Its input is part of the bundle's format.
func request(s deckfile.Source) string {
	args := load.HelmInputsOf(s)
	fields := []string{string(s.Type), fetch.Display(s.Ref), s.Path, s.TargetRevision, fmt.Sprint(s.Recursive), s.Chart, s.Version, args.Version}
	return fetch.Digest([]byte(strings.Join(slices.Concat(fields, s.ValueFiles, args.Values, args.SetFiles), "\x00")))
}
