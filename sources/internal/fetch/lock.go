package fetch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/textfile"
)

// A lock has the oldest format that can hold it, so that it stays readable for as many releases as can obey it.
const (
	sourcesFormat = 1
	imagesFormat  = 2
)

// Pin says what one remote thing resolved to. Exactly one of URL, Git and Repository is set.
type Pin struct {
	URL        string `yaml:"url,omitempty"`
	Git        string `yaml:"git,omitempty"`
	Repository string `yaml:"repository,omitempty"`
	Chart      string `yaml:"chart,omitempty"`
	// Requested is the revision or version that the Deckfile asks for.
	Requested string `yaml:"requested,omitempty"`

	Version string `yaml:"version,omitempty"`
	Commit  string `yaml:"commit,omitempty"`
	// Resolved is where the content lastingly is, if not at URL.
	Resolved string `yaml:"resolved,omitempty"`
	Digest   string `yaml:"digest,omitempty"`
}

// key identifies the request, whatever it resolved to.
func (p Pin) key() string {
	return strings.Join([]string{p.URL, p.Git, p.Repository, p.Chart, p.Requested}, "\x00")
}

func (p Pin) String() string {
	name := cmp.Or(p.URL, p.Git, p.Repository)
	if p.Chart != "" {
		name = "chart " + p.Chart + " of " + name
	}
	if p.Requested != "" {
		name += " at " + p.Requested
	}
	return Display(name)
}

// Lock is the content of deck.lock.
type Lock struct {
	Pins   []Pin             `yaml:"pins"`
	Images []imageuse.Locked `yaml:"images,omitempty"`
}

type lockFile struct {
	FormatVersion int `yaml:"formatVersion"`
	Lock          `yaml:",inline"`
}

var (
	digestForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	commitForm = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

// ParseLock reads a lock file. Its Pins are not nil, even if the lock pins nothing.
func ParseLock(name string, data []byte) (Lock, error) {
	const advice = "Restore it, or run deck lock --update"
	text, fault := textfile.Decode(data)
	if fault == nil {
		fault = textfile.Expansion(text)
	}
	if fault != nil {
		return Lock{}, fmt.Errorf("%w %s", fault.In(name), advice)
	}
	var lock lockFile
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	err := decoder.Decode(&lock)
	switch {
	case lock.FormatVersion > imagesFormat:
		return Lock{}, fmt.Errorf("%s has format %d, and this deck reads up to %d. Upgrade deck", name, lock.FormatVersion, imagesFormat)
	case err != nil && !errors.Is(err, io.EOF):
		return Lock{}, fmt.Errorf("%w %s", textfile.Syntax(text, err).In(name), advice)
	case lock.FormatVersion < 1:
		return Lock{}, fmt.Errorf("%s has no formatVersion. %s", name, advice)
	}
	for i, pin := range lock.Pins {
		if !pin.valid() {
			return Lock{}, fmt.Errorf("%s: pin %d (%s) lacks its address, or its digest or commit is malformed. %s", name, i+1, pin, advice)
		}
	}
	for i, pin := range lock.Images {
		if imagename.Tag(pin.Image) == "" || imagename.Full(pin.Image) != pin.Image || !digestForm.MatchString(pin.Digest) {
			return Lock{}, fmt.Errorf("%s: image %d (%s) lacks its full name with a tag, or its digest is malformed. %s", name, i+1, pin.Image, advice)
		}
	}
	return Lock{append([]Pin{}, lock.Pins...), lock.Images}, nil
}

func (p Pin) valid() bool {
	if p.Git != "" {
		return commitForm.MatchString(p.Commit)
	}
	return (p.URL != "" || p.Repository != "") && digestForm.MatchString(p.Digest)
}

// FormatLock writes pins in an order that doesn't depend on the Deckfile's.
func FormatLock(lock Lock) ([]byte, error) {
	file := lockFile{FormatVersion: sourcesFormat}
	file.Pins = slices.SortedFunc(slices.Values(lock.Pins), func(a, b Pin) int { return strings.Compare(a.key(), b.key()) })
	file.Pins = slices.CompactFunc(file.Pins, func(a, b Pin) bool { return a.key() == b.key() })
	file.Images = slices.SortedStableFunc(slices.Values(lock.Images), func(a, b imageuse.Locked) int { return strings.Compare(a.Image, b.Image) })
	file.Images = slices.CompactFunc(file.Images, func(a, b imageuse.Locked) bool { return a.Image == b.Image })
	if len(file.Images) > 0 {
		file.FormatVersion = imagesFormat
	}
	out := bytes.NewBufferString("# Written by deck lock. To move the pins, run deck lock --update.\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(file), encoder.Close())
	return out.Bytes(), err
}
