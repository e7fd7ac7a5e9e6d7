package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/worker"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

func init() { register(deckfile.Kustomize, loader{check: checkKustomize, gather: gatherKustomize}) }

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// checkKustomize lets any scheme through, since kustomize has forms of its own, such as git::https://.
func checkKustomize(s deckfile.Source) error { return cmp.Or(checkAddress(s), checkNotOCI(s)) }

// gatherKustomize builds the kustomization, so that a bundle needs none of its bases.
func gatherKustomize(ctx context.Context, r *location.Resolver, s deckfile.Source) (SourceFiles, error) {
	dir, err := locateKustomization(ctx, r, s)
	if err != nil {
		return SourceFiles{}, err
	}
	if dir.URL != nil {
		return SourceFiles{}, fmt.Errorf("%s is a URL, and a folder can't be listed over HTTP. Use a git ref", dir)
	}
	if slices.Contains(kustomizationNames, filepath.Base(dir.Path)) && !dir.IsDir() {
		dir = dir.Parent()
	}
	if err := r.Enter(ctx, dir); err != nil {
		return SourceFiles{}, err
	}
	if !dir.IsDir() {
		return SourceFiles{}, location.MissingError{File: dir}
	}
	files := &kustomizeFiles{ctx: ctx, resolver: r, trees: []location.Place{dir}, charts: newKustomizeCharts(s, dir)}
	files.reads.files = map[string][]byte{}
	text, err := kustomizeTask.Call(ctx, location.RealPath(dir.Path), s.Timeout, files.ReadFile)
	if err != nil || files.refusal != nil {
		files.reads.teach(redact.From(ctx))
	}
	if limit, stopped := errors.AsType[worker.LimitError](err); stopped {
		return SourceFiles{}, fmt.Errorf("building the kustomization %s %w. Look for bases or replacements that multiply each other", dir, limit)
	} else if ctx.Err() != nil {
		return SourceFiles{}, ctx.Err()
	} else if files.refusal != nil {
		return SourceFiles{}, files.refusal // kustomize buries it among its other attempts
	} else if err != nil && strings.Contains(err.Error(), "must specify --enable-helm") {
		return SourceFiles{}, fmt.Errorf("%s builds the settings of a %s from a folder, which deck can't follow. List the chart under helmCharts, or its file under generators", dir, chartGenerator)
	} else if err != nil {
		return SourceFiles{}, cmp.Or(files.reads.mistake, fmt.Errorf("kustomize can't build %s: %s", dir, fetch.Display(err.Error())))
	}
	built := oneManifest(fetch.Display(s.Ref), text)
	built.Inputs = files.reads.inOrder
	built.RenderedValues = files.charts.values
	if files.charts.usesSourceNamespace {
		built.Namespace = s.Namespace
	}
	return built, nil
}

// locateKustomization takes kubectl's forms of a git URL as well as deck's refs.
func locateKustomization(ctx context.Context, r *location.Resolver, s deckfile.Source) (location.Place, error) {
	remote, isRemote := parseRemoteBase(s.Ref)
	revision := cmp.Or(s.TargetRevision, remote.revision)
	if isRemote && !location.IsGit(s.Ref) && !r.Base.Has(s.Ref) {
		dir, err := r.Checkout(ctx, r.Base, remote.repository, revision)
		dir.Path = filepath.Join(dir.Path, remote.folder, s.Path)
		return dir, err
	}
	ref, query, _ := strings.Cut(s.Ref, "?")
	if isRemote && location.IsGit(ref) && query != "" {
		return r.Locate(ctx, r.Base, ref, s.Path, revision)
	}
	return r.Locate(ctx, r.Base, s.Ref, s.Path, s.TargetRevision)
}

type remoteBase struct{ repository, folder, revision string }

var (
	remoteBaseForm = regexp.MustCompile(`^(?i:(?:https?|ssh|git|file)://|[\w.-]+@[\w.-]+[:/]|github\.com[:/])`)
	// Without a // or a .git to end it, a repository is a host and two more elements.
	repositoryPart = regexp.MustCompile(`^((?:\w+://)?/?[^/].*?)//(.*)$|^(.*?\.git|.*?/_git/[^/]+)(?:/(.*))?$|^((?:\w+://[^/]+/|[^/:]+[:/])[^/]+/[^/]+)(?:/(.*))?$`)
)

// parseRemoteBase reads a git URL as kubectl kustomize does.
func parseRemoteBase(ref string) (remoteBase, bool) {
	ref = strings.TrimPrefix(ref, "git::")
	if !remoteBaseForm.MatchString(ref) {
		return remoteBase{}, false
	}
	ref, rawQuery, _ := strings.Cut(ref, "?")
	query, _ := url.ParseQuery(rawQuery)
	base := remoteBase{repository: ref, revision: cmp.Or(query.Get("ref"), query.Get("version"))}
	scheme, rest, found := strings.Cut(ref, "://")
	if !found {
		rest = ref
	}
	if m := repositoryPart.FindStringSubmatch(rest); m != nil {
		base.repository = cmp.Or(m[1], m[3], m[5])
		base.folder = cmp.Or(m[2], m[4], m[6])
		if found {
			base.repository = scheme + "://" + base.repository
		}
	}
	if !found && strings.HasPrefix(strings.ToLower(base.repository), "github.com") {
		base.repository = "https://github.com/" + base.repository[len("github.com/"):]
	}
	return base, true
}
