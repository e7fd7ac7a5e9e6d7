// Package deckfile takes the text of a Deckfile and returns it checked, with variables replaced and defaults
// filled in, or every error that it holds. It uses no network and no cluster.
package deckfile

import (
	"fmt"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/suggest"
)

// Deckfile is a checked Deckfile.
type Deckfile struct {
	// Vars holds the value that each variable ended up with.
	Vars map[string]string
	// Given names those whose value came from outside the file.
	Given []string
	// Computed names those that are left at a default with a ${{ }} in it, and so follow the others.
	Computed []string
	// Cluster is nil if the file names none.
	Cluster *Cluster
	Decks   []Deck
	// Readiness holds at most one rule for each kind.
	Readiness []ReadinessRule
}

// Cluster says which cluster the decks go into.
type Cluster struct {
	Pos Position
	// Provider is k3d, kind, bare, kubectlctx or beiboot.
	Provider      string
	MinVersion    string
	MinVersionPos Position
	Name          string
	// NativeConfig is the provider's own config file with aliases resolved, or nil.
	NativeConfig *yaml.Node
	Images       []string
	ImageCache   bool
}

// Deck is a list of sources that are installed together.
type Deck struct {
	Name      string
	Namespace string
	Hosts     []string
	Notes     string
	// Sources is nil if the field is absent.
	Sources  []Source
	Builds   []Build
	Forwards []Forward
	Checks   []Check
	// Images holds those that the deck runs although no manifest shows that, such as an operator's.
	Images []string
}

// Type is the kind of thing that a source installs.
type Type string

// The types of source. A file source that has content is reported as Inline.
const (
	File      Type = "file"
	Directory Type = "directory"
	Inline    Type = "inline"
	Kustomize Type = "kustomize"
	Helm      Type = "helm"
	Wait      Type = "wait"
	Include   Type = "deck"
)

// Source is one entry of a deck.
type Source struct {
	Pos  Position
	Name string
	Type Type
	// Namespace is empty if the deck's applies.
	Namespace string

	Ref            string
	Path           string
	TargetRevision string
	Recursive      bool
	// Content is an inline source's manifests, as YAML.
	Content []byte

	Chart       string
	Version     string
	ReleaseName string
	// ValueFiles is nil if the field is absent.
	ValueFiles []string
	// Values is a mapping, as YAML.
	Values       []byte
	Parameters   []Parameter
	HelmArgs     []string
	HelmPlugins  []string
	TemplateOnly bool

	// Deck picks one of the decks at Ref, or of the same file, and Vars sets that file's variables.
	Deck string
	Vars []Setting

	Patches []Patch
	// Included is filled in when a deck is composed with those that it includes.
	Included Included

	// DependsOn is nil if the source follows the one above it, and empty if it starts at once.
	DependsOn []string
	WaitFor   []WaitFor
	Sleep     time.Duration
	// Timeout is zero if the run's applies.
	Timeout time.Duration
	// Skip is set if when is false.
	Skip bool
	// NoRestartOnChange is set if restartOnChange is false: a changed ConfigMap or Secret restarts none of its workloads.
	NoRestartOnChange bool
}

// Parameter is one Helm --set.
type Parameter struct {
	Name, Value string
	// Literal says that Value is a variable's text, in which --set's syntax means nothing.
	Literal bool
}

// Position is a place in a file.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Error is one mistake in a Deckfile.
type Error struct {
	Pos     Position
	Message string
}

func (e Error) Error() string { return e.Pos.String() + ": " + e.Message }

// Errors is every mistake in a Deckfile, from top to bottom.
type Errors []Error

func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, one := range e {
		lines[i] = one.Error()
	}
	return strings.Join(lines, "\n")
}

// Deck returns the deck of that name, whatever its case. With no name it returns "default", or else the first.
func (f *Deckfile) Deck(name string) (*Deck, error) {
	var names []string
	for i, deck := range f.Decks {
		if strings.EqualFold(deck.Name, name) || name == "" && strings.EqualFold(deck.Name, "default") {
			return &f.Decks[i], nil
		}
		names = append(names, deck.Name)
	}
	if name == "" && len(f.Decks) > 0 {
		return &f.Decks[0], nil
	}
	return nil, fmt.Errorf("the Deckfile has no deck named %q.%s", name, suggest.HintOrList(name, names))
}
