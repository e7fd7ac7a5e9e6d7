package sources

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// BundleOptions says what goes into a bundle.
type BundleOptions struct {
	File     *deckfile.Deckfile
	Deck     *deckfile.Deck
	Instance string
	// ClusterFiles are the files that the cluster block names.
	ClusterFiles []string
	// Report, if set, makes the bundle a report: secrets are replaced, and a source that can't be fetched is noted
	// rather than fatal. It gets the list of what was replaced, and returns the files to add, which are redacted too.
	Report func(replaced []string) map[string]string
	// Rendered holds objects, such as a chart's, whose secrets a report must also hide.
	Rendered []*unstructured.Unstructured
}

// draft is a bundle before it is written.
type draft struct {
	text         []byte
	deck         string
	vars         map[string]string
	sources      []deckfile.Source
	materials    []*material
	problems     []error
	clusterFiles []archive.File
	lock         []byte
	extra        map[string]string
}

// WriteBundle writes one archive that replays a deck with no network.
func (p *Project) WriteBundle(ctx context.Context, w io.Writer, options BundleOptions) error {
	if err := p.readLock(ctx); err != nil {
		return err
	}
	list := options.Deck.Sources
	d := &draft{
		text: p.Text, deck: options.Deck.Name, vars: maps.Clone(options.File.Vars), sources: list,
		materials: make([]*material, len(list)), problems: make([]error, len(list)),
	}
	each(list, func(i int, s deckfile.Source) {
		if d.materials[i], d.problems[i] = p.gather(ctx, s); d.problems[i] != nil {
			d.materials[i] = &material{}
		}
	})
	var fatal []error
	for i, s := range list {
		if err := sourceError(s, d.problems[i]); err != nil && (s.Skip || options.Report != nil) {
			p.options.Warn(fmt.Sprintf("this is left out: %v", err))
		} else {
			fatal = append(fatal, err)
		}
	}
	for _, name := range options.ClusterFiles {
		data, err := p.ReadFile(ctx, name)
		if err == nil {
			d.clusterFiles = append(d.clusterFiles, archive.File{Name: name, Data: data})
		} else if options.Report == nil {
			fatal = append(fatal, err)
		}
	}
	var err error
	if d.lock, err = fetch.FormatLock(p.fetcher.Used()); p.bundle != nil {
		d.lock = p.bundle.files[lockName]
	}
	if err := errors.Join(append(fatal, err, ctx.Err())...); err != nil {
		return err
	}
	if options.Report != nil {
		if err := d.redact(options); err != nil {
			return err
		}
	}
	return d.write(w)
}

// redact replaces the draft's secrets. All are learned before any is replaced, since one may recur in an earlier file.
func (d *draft) redact(options BundleOptions) error {
	r := redact.New()
	for _, object := range options.Rendered {
		r.LearnSecret(object)
	}
	visit := func(do func(file *archive.File, kind redact.Kind)) {
		self := archive.File{Name: "the Deckfile", Data: d.text}
		do(&self, redact.Deckfile)
		d.text = self.Data
		groups := map[redact.Kind][][]archive.File{redact.Values: {d.clusterFiles}}
		for _, m := range d.materials {
			groups[redact.Manifest] = append(groups[redact.Manifest], m.manifests)
			groups[redact.Values] = append(groups[redact.Values], m.values, m.setFiles, m.chart)
		}
		for _, kind := range []redact.Kind{redact.Manifest, redact.Values} {
			for _, files := range groups[kind] {
				for i := range files {
					if !isEncrypted(files[i].Data) {
						do(&files[i], kind)
					}
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.vars)) {
		r.Variable(name, d.vars[name])
	}
	for i, s := range d.sources {
		args, _ := parseHelmArgs(s.HelmArgs)
		for _, pair := range args.setFile {
			r.LearnSetFile(pair, func(name string) []byte {
				if at := slices.IndexFunc(d.materials[i].setFiles, named(name)); at >= 0 {
					return d.materials[i].setFiles[at].Data
				}
				return nil
			})
		}
		r.File("source "+s.Name, s.Content, redact.Manifest)
		r.File("source "+s.Name, s.Values, redact.Values)
		for _, parameter := range s.Parameters {
			r.Value("source "+s.Name, parameter.Name, parameter.Value)
		}
	}
	visit(func(file *archive.File, kind redact.Kind) { r.File(file.Name, file.Data, kind) })
	visit(func(file *archive.File, kind redact.Kind) {
		file.Data, file.Name = r.File(file.Name, file.Data, kind), r.Text(file.Name)
	})
	vars := map[string]string{}
	for name, value := range d.vars {
		vars[r.Text(name)] = r.Variable(name, value)
	}
	d.vars, d.lock = vars, []byte(r.Text(string(d.lock)))

	// What the sources ask for may have changed with the text, and the index must match the new text.
	file, err := deckfile.Parse("the redacted Deckfile", d.text, deckfile.Options{Vars: d.vars, Instance: options.Instance})
	if err != nil {
		return fmt.Errorf("replacing secrets broke the Deckfile, which happens when a secret is also one of its keywords: %w", err)
	}
	at := slices.IndexFunc(options.File.Decks, func(deck deckfile.Deck) bool { return deck.Name == options.Deck.Name })
	d.sources, d.deck = file.Decks[at].Sources, file.Decks[at].Name
	for i, problem := range d.problems {
		if problem != nil {
			d.problems[i] = errors.New(r.Text(problem.Error()))
		}
	}
	d.extra = map[string]string{}
	for name, text := range options.Report(r.Replaced()) {
		d.extra[r.Text(name)] = r.Text(text)
	}
	return nil
}

var unsafeInPath = regexp.MustCompile(`[^\w.-]+`)

func (d *draft) write(w io.Writer) error {
	var files []archive.File
	for _, name := range slices.Sorted(maps.Keys(d.extra)) {
		files = append(files, archive.File{Name: name, Data: []byte(d.extra[name])})
	}
	add := func(folder string, group []archive.File) (entries []bundledFile) {
		for i, file := range group {
			at := fmt.Sprintf("%s/%d-%s", folder, i+1, unsafeInPath.ReplaceAllString(path.Base(file.Name), "_"))
			if path.Base(folder) == "chart" || folder == "" {
				at = path.Join(folder, file.Name)
			}
			files = append(files, archive.File{Name: at, Data: file.Data})
			entries = append(entries, bundledFile{file.Name, at, fetch.Digest(file.Data)})
		}
		return entries
	}
	index := bundle{FormatVersion: bundleFormat, Deck: d.deck, Report: d.extra != nil, Vars: d.vars, Sources: []bundledSource{}}
	index.Deckfile = add("", []archive.File{{Name: deckfileNames[0], Data: d.text}, {Name: lockName, Data: d.lock}})[0]
	index.ClusterFiles = add("cluster", d.clusterFiles)
	for i, s := range d.sources {
		m, folder := d.materials[i], fmt.Sprintf("sources/%d-%s", i+1, unsafeInPath.ReplaceAllString(s.Name, "_"))
		stored := bundledSource{
			Name: s.Name, Request: request(s), Manifests: add(folder+"/manifests", m.manifests), Chart: add(folder+"/chart", m.chart),
			Values: add(folder+"/values", m.values), SetFiles: add(folder+"/set-files", m.setFiles),
		}
		if d.problems[i] != nil {
			stored.Error = d.problems[i].Error()
		}
		index.Sources = append(index.Sources, stored)
	}
	encoded, err := json.MarshalIndent(index, "", "  ")
	if err != nil {
		return err
	}
	out, budget := archive.NewWriter(w), archive.InMemory()
	for _, file := range append(files, archive.File{Name: indexName, Data: encoded}) {
		if err := budget.Spend(int64(len(file.Data))); err != nil {
			return fmt.Errorf("the bundle couldn't be opened again: %w", err)
		}
		if err := out.Add(file); err != nil {
			return err
		}
	}
	return out.Close()
}
