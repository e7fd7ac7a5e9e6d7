package bundle

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/compose"
	"github.com/getdeck/deck/sources/internal/load"
)

// Report is what turns a draft into a report.
type Report struct {
	// Instance and DeckIndex say how to find the draft's sources in its Deckfile again.
	Instance  string
	DeckIndex int
	// Rendered holds further objects whose secrets must be hidden.
	Rendered []*unstructured.Unstructured
	// Mask is the run's, which has seen the sources decoded and the cluster.
	Mask *redact.Redactor
	// Outcome may be nil.
	Outcome *outcome.Outcome
	// Files gets the list of what was replaced, and returns the files to add.
	Files func(replaced []string) map[string]string
}

// Redact replaces the draft's secrets. All are learned before any is replaced, since one may recur in an earlier file.
func (d *Draft) Redact(report Report) error {
	r := redact.New()
	for _, object := range report.Rendered {
		r.LearnSecret(object)
		r.LearnImages(object)
	}
	d.learnSecrets(r)
	r.LearnFrom(report.Mask)
	d.replaceSecrets(r)

	if err := d.readAgain(report); err != nil {
		return fmt.Errorf("replacing secrets broke the Deckfile, which happens when a secret is also one of its keywords: %w", err)
	}
	for i := range d.Sources {
		s := &d.Sources[i]
		if s.Err != nil {
			s.Err = errors.New(r.Text(report.Mask.Text(s.Err.Error())))
		}
	}
	if report.Outcome != nil {
		d.outcome = new(report.Outcome.MapText(r.Text, func(text string) string { return r.Text(report.Mask.Text(text)) }))
	}
	d.reportFiles = map[string]string{}
	for name, text := range report.Files(r.Replaced()) {
		d.reportFiles[r.Text(name)] = r.Text(text)
	}
	return nil
}

// readAgain takes the sources from the redacted Deckfiles. What they ask for may have changed with the text, and the
// index must match the new text.
func (d *Draft) readAgain(report Report) error {
	root := compose.Deckfile{Name: "the redacted Deckfile", Text: d.Text}
	file, err := deckfile.Parse(root.Name, root.Text, deckfile.Options{Vars: d.Vars, Instance: report.Instance})
	if err != nil {
		return err
	}
	d.Deck = file.Decks[report.DeckIndex].Name
	// Lines may have moved, and names changed. But the Deckfiles are asked for in the order in which they were read.
	included := slices.DeleteFunc(slices.Clone(d.Sources), func(s Source) bool { return s.Opened == 0 })
	slices.SortFunc(included, func(a, b Source) int { return a.Opened - b.Opened })
	open := func(deckfile.Source) (compose.Deckfile, error) {
		if len(included) == 0 {
			return compose.Deckfile{}, compose.ErrLeftUnread
		}
		next := included[0]
		included = included[1:]
		if len(next.Files.Manifests) == 0 {
			return root, next.Err
		}
		text := next.Files.Manifests[0]
		return compose.Deckfile{Name: text.Name, Origin: text.Name, Text: text.Data}, nil
	}
	inputs := compose.Inputs(compose.Options{Root: root, File: file, Deck: &file.Decks[report.DeckIndex], Instance: report.Instance, Open: open, Mask: report.Mask})
	if len(inputs) != len(d.Sources) {
		return errors.New("it no longer includes the same decks")
	}
	for i, input := range inputs {
		d.Sources[i].Source = input.Source
	}
	return nil
}

// learnSecrets keeps to one order, since placeholders are numbered as they are issued.
func (d *Draft) learnSecrets(r *redact.Redactor) {
	for _, name := range slices.Sorted(maps.Keys(d.Vars)) {
		r.Variable(name, d.Vars[name])
	}
	for _, s := range d.Sources {
		for _, flag := range load.HelmInputsOf(s.Source).SetFileFlags {
			r.LearnSetFile(flag, func(name string) []byte {
				if at := slices.IndexFunc(s.Files.SetFiles, archive.Named(name)); at >= 0 {
					return s.Files.SetFiles[at].Data
				}
				return nil
			})
		}
		for _, setting := range s.Vars {
			r.Variable(setting.Name, setting.Value)
		}
		r.File("source "+s.Name, s.Content, redact.Manifest)
		r.File("source "+s.Name, s.Values, redact.Values)
		for _, file := range s.Files.RenderedValues {
			r.File(file.Name, file.Data, redact.Values)
		}
		for _, parameter := range s.Parameters {
			r.Value("source "+s.Name, parameter.Name, parameter.Value)
		}
	}
	d.mapFiles(func(file archive.File, kind redact.Kind) archive.File {
		r.File(file.Name, file.Data, kind)
		return file
	})
}

func (d *Draft) replaceSecrets(r *redact.Redactor) {
	d.mapFiles(func(file archive.File, kind redact.Kind) archive.File {
		file.Data = r.File(file.Name, file.Data, kind)
		file.Name = r.Text(file.Name)
		return file
	})
	for i := range d.Sources {
		d.Sources[i].ListedIn = r.Text(d.Sources[i].ListedIn)
	}
	vars := map[string]string{}
	for name, value := range d.Vars {
		vars[r.Text(name)] = r.Variable(name, value)
	}
	d.Vars = vars
	d.Given = r.Lines(d.Given)
	d.replaceInImageNames(r)
	d.Lock = []byte(r.Text(string(d.Lock)))
}

// mapFiles replaces the Deckfile, and each file that isn't encrypted, by what change returns.
// It makes new lists, since others may hold the old ones.
func (d *Draft) mapFiles(change func(archive.File, redact.Kind) archive.File) {
	changed := func(files []archive.File, kind redact.Kind) []archive.File {
		files = slices.Clone(files)
		for i, file := range files {
			if !load.IsEncrypted(file.Data) {
				files[i] = change(file, kind)
			}
		}
		return files
	}
	d.Text = change(archive.File{Name: "the Deckfile", Data: d.Text}, redact.Deckfile).Data
	for i := range d.Sources {
		files := &d.Sources[i].Files
		files.Manifests = changed(files.Manifests, d.Sources[i].kindOfManifests())
	}
	d.ClusterFiles = changed(d.ClusterFiles, redact.Other)
	for i := range d.Sources {
		files := &d.Sources[i].Files
		files.Values = changed(files.Values, redact.Values)
		files.SetFiles = changed(files.SetFiles, redact.Other)
		files.Chart = changed(files.Chart, redact.Other)
	}
}

func (s Source) kindOfManifests() redact.Kind {
	switch s.Type {
	case deckfile.Include:
		return redact.Deckfile
	case compose.PatchFile:
		return load.PatchKind(s.Patches[0])
	}
	return redact.Manifest
}
