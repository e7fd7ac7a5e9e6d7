package sources

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/textfile"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// Where returns the place at which a field of an object was written, by the files of the latest Load. In a template,
// or in YAML that is built or patched, that is the first key of its name. Failing all, it is the source's own place.
func (p *Project) Where(s Source, o *unstructured.Unstructured, path []string) deckfile.Position {
	files := p.writtenIn(s)
	for _, file := range files {
		if key := file.keyIn(o, path); key != nil {
			return deckfile.Position{File: file.Name, Line: key.Line, Column: key.Column}
		}
	}
	// Of a chart's templates, the likeliest is one that has the object's kind.
	hasKind := regexp.MustCompile(`kind:\s*["']?` + regexp.QuoteMeta(o.GetKind()) + `\b`).Match
	slices.SortStableFunc(files, func(a, b written) int { return cmp.Compare(rank(hasKind(b.Data)), rank(hasKind(a.Data))) })
	key := regexp.MustCompile(`(?:^|[\s"'{,/.])(` + regexp.QuoteMeta(path[len(path)-1]) + `)(?:["']?\s*[:=,]|["']?\s*$)`)
	for _, file := range files {
		for i, line := range strings.Split(string(file.Data), "\n") {
			if m := key.FindStringSubmatchIndex(line); m != nil && i+1 >= file.from && !strings.HasPrefix(strings.TrimSpace(line), "#") {
				return deckfile.Position{File: file.Name, Line: i + 1, Column: m[2] + 1}
			}
		}
	}
	return s.Pos
}

func rank(is bool) int {
	if is {
		return 1
	}
	return 0
}

// written is a file that has a part of a source, from some line on.
type written struct {
	archive.File
	from int
}

func (p *Project) writtenIn(s Source) (files []written) {
	add := func(file archive.File, from int) {
		if text, fault := textfile.Decode(file.Data); fault == nil {
			files = append(files, written{archive.File{Name: file.Name, Data: text}, from})
		}
	}
	addDeckfile := func(at deckfile.Position) {
		text := p.Text
		if included := p.includedNamed(at.File); included != nil {
			text = included.Text
		}
		add(archive.File{Name: at.File, Data: text}, at.Line)
	}
	read := p.lastLoad.filesOf(s.Name)
	if s.Type == deckfile.Kustomize {
		read.Manifests = nil // its lines are in no file
	}
	for _, file := range slices.Concat(read.Manifests, read.Inputs, read.Values) {
		add(file, 1)
	}
	for _, file := range read.Chart {
		file.Name = strings.TrimSuffix(cmp.Or(s.Chart, s.Path, fetch.Display(s.Ref)), "/") + "/" + file.Name
		if folder, err := p.resolverAt(s.Pos).Base.Join(file.Name); err == nil && s.Chart+s.Path == "" && !p.IsRemote(s.Source) && p.bundle == nil {
			file.Name = folder.String()
		}
		add(file, 1)
	}
	addDeckfile(s.Pos)
	for _, patch := range s.Patches {
		if patch.Path == "" {
			addDeckfile(patch.Pos)
		} else {
			add(archive.File{Name: patch.Path, Data: patch.Text}, 1)
		}
	}
	return files
}

// keyIn returns the key of an object's field, if the file has that object with that field.
func (w written) keyIn(o *unstructured.Unstructured, path []string) *yaml.Node {
	if !bytes.Contains(w.Data, []byte(path[len(path)-1])) {
		return nil
	}
	var search func(n *yaml.Node) *yaml.Node
	search = func(n *yaml.Node) *yaml.Node {
		_, kind := follow(n, "kind")
		_, name := follow(n, "metadata", "name")
		if key, _ := follow(n, path...); key != nil && n.Line >= w.from && kind.Value == o.GetKind() && name.Value == o.GetName() {
			return key
		}
		for _, inner := range n.Content {
			if key := search(inner); key != nil {
				return key
			}
		}
		return nil
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(w.Data)); ; {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return nil
		}
		if key := search(&document); key != nil {
			return key
		}
	}
}

// follow returns the key and the value at the end of a path, or nil and an empty node.
func follow(n *yaml.Node, path ...string) (key, value *yaml.Node) {
	for _, step := range path {
		n = cmp.Or(n.Alias, n)
		at, err := strconv.Atoi(step)
		if n.Kind == yaml.MappingNode {
			at = -1
			for i := 0; i+1 < len(n.Content); i += 2 {
				if n.Content[i].Value == step {
					key, at = n.Content[i], i+1
				}
			}
		} else if err != nil {
			at = -1
		}
		if at < 0 || at >= len(n.Content) {
			return nil, &yaml.Node{}
		}
		n = n.Content[at]
	}
	return key, n
}
