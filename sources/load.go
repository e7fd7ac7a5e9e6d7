package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// parallelFetches is enough to hide latency, and few enough that the largest downloads fit in memory together.
const parallelFetches = 6

// Source is a source with what it installs.
type Source struct {
	deckfile.Source
	// Objects is set for every type but helm and wait.
	Objects []*unstructured.Unstructured
	// Release is set for a helm source.
	Release *Release
	// Err says why the source couldn't be loaded.
	Err error
}

// material is every byte that a source reads, still encrypted where it was. It is what a bundle stores.
type material struct {
	manifests, chart, values, setFiles []archive.File
}

// Load fetches and reads sources side by side. It returns one Source for each, and their errors joined.
// A source that is skipped is left empty.
func (p *Project) Load(ctx context.Context, list []deckfile.Source) ([]Source, error) {
	if err := p.readLock(ctx); err != nil {
		return nil, err
	}
	loaded := make([]Source, len(list))
	each(list, func(i int, s deckfile.Source) {
		if loaded[i].Source = s; s.Skip {
			return
		}
		m, err := p.gather(ctx, s)
		if err == nil {
			err = p.decode(ctx, &loaded[i], m)
		}
		loaded[i].Err = sourceError(s, err)
	})
	var problems []error
	total := 0
	for _, s := range loaded {
		problems = append(problems, s.Err)
		total += len(s.Objects)
	}
	if total > manifest.MaxObjects {
		return nil, manifest.ErrTooMany
	}
	return loaded, errors.Join(problems...)
}

func each(list []deckfile.Source, do func(int, deckfile.Source)) {
	var group errgroup.Group
	group.SetLimit(parallelFetches)
	for i, s := range list {
		group.Go(func() error { do(i, s); return nil })
	}
	_ = group.Wait() // no function returns an error
}

func sourceError(s deckfile.Source, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: source %q: %w", s.Pos, s.Name, err)
}

// IsRemote reports whether a source's ref must be fetched, rather than read from disk.
func (p *Project) IsRemote(s deckfile.Source) bool {
	return p.bundle == nil && s.Ref != "" && (isGit(s.Ref) || isHTTP(s.Ref) || isOCI(s.Ref) || p.base.url != nil)
}

func (p *Project) gather(ctx context.Context, s deckfile.Source) (*material, error) {
	switch {
	case s.Type == deckfile.Inline, s.Type == deckfile.Wait:
		return &material{}, nil
	case p.bundle != nil:
		return p.bundle.material(s)
	case s.Type == deckfile.Helm:
		return p.gatherRelease(ctx, s)
	case s.Type == deckfile.Kustomize:
		built, err := p.kustomize(ctx, s)
		return &material{manifests: []archive.File{{Name: fetch.Display(s.Ref), Data: built}}}, err
	}
	at, err := p.locate(ctx, p.base, s.Ref, s.Path, s.TargetRevision)
	if err != nil {
		return nil, err
	}
	if at.isDir() {
		files, err := p.manifestsIn(ctx, at, s.Recursive)
		return &material{manifests: files}, err
	}
	if at.url != nil && s.Type == deckfile.Directory {
		return nil, fmt.Errorf("%s is a URL, and a folder can't be listed over HTTP. Use a git ref, or a file source for each file", at)
	}
	data, err := p.read(ctx, at)
	return &material{manifests: []archive.File{{Name: at.String(), Data: data}}}, err
}

func (p *Project) decode(ctx context.Context, s *Source, m *material) (err error) {
	switch s.Type {
	case deckfile.Wait:
		return nil
	case deckfile.Helm:
		return p.decodeRelease(ctx, s, m)
	case deckfile.Inline:
		m.manifests = []archive.File{{Name: "content", Data: s.Content}}
	}
	for _, file := range m.manifests {
		data := file.Data
		if isEncrypted(data) {
			if p.Foreign && !p.options.Trust {
				return fmt.Errorf("%s is encrypted with SOPS. To decrypt it with your keys, pass --trust", file.Name)
			}
			if data, err = decrypt(ctx, file); err != nil {
				return err
			}
		}
		objects, err := manifest.Parse(file.Name, data, p.options.Warn)
		if err != nil {
			return err
		}
		if s.Objects = append(s.Objects, objects...); len(s.Objects) > manifest.MaxObjects {
			return manifest.ErrTooMany
		}
	}
	// Taken as valid, a truncated file would prune everything that it used to hold.
	if len(s.Objects) == 0 {
		return fmt.Errorf("%s is empty: it holds no Kubernetes object. Fill it, or remove the source", fetch.Display(cmp.Or(s.Path, s.Ref, "content")))
	}
	return nil
}

// Check finds the mistakes in a Deckfile's sources that show without reading a file or using the network.
func Check(file *deckfile.Deckfile) deckfile.Errors {
	var problems deckfile.Errors
	for _, deck := range file.Decks {
		for _, s := range deck.Sources {
			if err := check(s); err != nil {
				message := fmt.Sprintf("source %q: %v", s.Name, err)
				if !strings.HasSuffix(message, "?") && !strings.HasSuffix(message, ".") {
					message += "."
				}
				problems = append(problems, deckfile.Error{Pos: s.Pos, Message: message})
			}
		}
	}
	return problems
}

func check(s deckfile.Source) error {
	if isGit(s.Ref) {
		repository, _, revision := splitGit(s.Ref)
		if err := fetch.CheckGit(repository, cmp.Or(s.TargetRevision, revision)); err != nil {
			return err
		}
	} else if isHTTP(s.Ref) || isOCI(s.Ref) {
		if _, err := parseURL(s.Ref); err != nil {
			return err
		}
	} else if scheme, _, found := strings.Cut(s.Ref, "://"); found && scheme != "file" && s.Type != deckfile.Kustomize {
		return fmt.Errorf("deck can't fetch %s:// refs. Use a path, http(s), git or oci://", scheme)
	}
	switch {
	case s.Type == deckfile.Inline && !isEncrypted(s.Content):
		_, err := manifest.Parse("content", s.Content, nil)
		return err
	case s.Type != deckfile.Helm && isOCI(s.Ref):
		return errors.New("an oci:// ref is for a source of type helm")
	case s.Type != deckfile.Helm:
		return nil
	case isHTTP(s.Ref) && !isGit(s.Ref) && !isPackaged(s.Ref) && s.Chart == "":
		return errors.New("the ref is a chart repository, so chart must name one of its charts")
	}
	args, err := parseHelmArgs(s.HelmArgs)
	if err != nil {
		return err
	}
	placeholders := &material{}
	for _, name := range args.files() {
		placeholders.setFiles = append(placeholders.setFiles, archive.File{Name: name})
	}
	return applySets(map[string]any{}, s.Parameters, args, placeholders)
}
