package sources

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/textfile"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// kustomize keeps its OpenAPI schema in global variables.
var kustomizeMutex sync.Mutex

func (p *Project) kustomize(ctx context.Context, s deckfile.Source) ([]byte, error) {
	var dir place
	var err error
	if remote, ok := parseRemoteBase(s.Ref); ok && !isGit(s.Ref) && !p.existsIn(p.base, s.Ref) {
		if dir, err = p.checkout(ctx, p.base, remote.repository, cmp.Or(s.TargetRevision, remote.revision)); err == nil {
			dir.path = filepath.Join(dir.path, remote.folder, s.Path)
		}
	} else if ref, query, _ := strings.Cut(s.Ref, "?"); ok && isGit(ref) && query != "" {
		dir, err = p.locate(ctx, p.base, ref, s.Path, cmp.Or(s.TargetRevision, remote.revision))
	} else {
		dir, err = p.locate(ctx, p.base, s.Ref, s.Path, s.TargetRevision)
	}
	if err != nil {
		return nil, err
	}
	if dir.url != nil {
		return nil, fmt.Errorf("%s is a URL, and a folder can't be listed over HTTP. Use a git ref", dir)
	}
	if slices.Contains(kustomizationNames, filepath.Base(dir.path)) && !dir.isDir() {
		dir = dir.parent()
	}
	if err := p.permit(dir); err != nil {
		return nil, err
	}
	if !dir.isDir() {
		return nil, missingError{dir}
	}
	files := &kustomizeFiles{FileSystem: filesys.MakeFsOnDisk(), ctx: ctx, project: p, trees: []place{dir}}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionNone
	// Remote bases are checked out elsewhere on disk. kustomizeFiles keeps reads within bounds instead.
	options.LoadRestrictions = types.LoadRestrictionsNone

	kustomizeMutex.Lock()
	defer kustomizeMutex.Unlock()
	built, err := krusty.MakeKustomizer(options).Run(files, realPath(dir.path))
	if files.refusal != nil {
		return nil, files.refusal // kustomize buries it among its other attempts
	} else if err != nil {
		return nil, fmt.Errorf("kustomize can't build %s: %s", dir, fetch.Display(err.Error()))
	}
	return built.AsYaml()
}

func (p *Project) existsIn(folder place, ref string) bool {
	file, err := folder.join(ref)
	if err != nil || file.url != nil {
		return false
	}
	_, err = os.Stat(file.path)
	return err == nil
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
		scheme, rest = "", ref
	}
	if m := repositoryPart.FindStringSubmatch(rest); m != nil {
		base.repository, base.folder = cmp.Or(m[1], m[3], m[5]), cmp.Or(m[2], m[4], m[6])
		if found {
			base.repository = scheme + "://" + base.repository
		}
	}
	if !found && strings.HasPrefix(strings.ToLower(base.repository), "github.com") {
		base.repository = "https://github.com/" + base.repository[len("github.com/"):]
	}
	return base, true
}

// kustomizeFiles is the disk as kustomize sees it. Each kustomization that is read has its remote entries replaced
// by local copies, so that they go through the lock, the cache and the limits like any other download.
type kustomizeFiles struct {
	filesys.FileSystem
	ctx     context.Context
	project *Project
	// trees holds the folder being built, and each copy made for it.
	trees   []place
	refusal error
}

// placeOf returns a path as part of the tree that holds it, or else of the tree that was entered last.
func (k *kustomizeFiles) placeOf(path string) place {
	file := k.trees[0]
	for _, tree := range k.trees[1:] {
		if within(tree.root, path) {
			file = tree
		}
	}
	file.path = path
	return file
}

func (k *kustomizeFiles) ReadFile(path string) ([]byte, error) {
	file := k.placeOf(path)
	if err := k.project.permit(file); err != nil {
		k.refusal = err
		return nil, err
	}
	data, err := k.project.read(k.ctx, file)
	if err != nil {
		return nil, err
	}
	if fault := textfile.Expansion(data); fault != nil {
		k.refusal = fault.In(file.String())
		return nil, k.refusal
	}
	var root yaml.Node
	if !slices.Contains(kustomizationNames, filepath.Base(path)) || yaml.Unmarshal(data, &root) != nil || len(root.Content) == 0 {
		return data, nil
	}
	if err := k.localize(&root, file.parent(), ""); err != nil {
		k.refusal = fmt.Errorf("%s: %w", file, err)
		return nil, err
	}
	return yaml.Marshal(&root)
}

// pathKeys are the keys of a kustomization, at any depth, whose values are files or folders.
var pathKeys = []string{
	"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators",
	"patchesStrategicMerge", "patches", "path", "files", "envs", "env",
}

func (k *kustomizeFiles) localize(n *yaml.Node, dir place, key string) error {
	if n.Kind == yaml.AliasNode && slices.Contains(pathKeys, key) {
		*n = *n.Alias
		n.Anchor = ""
	}
	if n.Kind == yaml.ScalarNode && slices.Contains(pathKeys, key) && !strings.Contains(n.Value, "\n") {
		prefix, ref := "", n.Value
		if name, rest, found := strings.Cut(ref, "="); found && key == "files" && !strings.Contains(name, "/") {
			prefix, ref = name+"=", rest
		}
		local, err := k.localCopy(dir, ref)
		n.Value = prefix + local
		return err
	}
	for i, inner := range n.Content {
		if n.Kind == yaml.MappingNode {
			if key = n.Content[i-i%2].Value; i%2 == 0 || slices.Contains([]string{"labels", "commonLabels", "annotations", "commonAnnotations"}, key) {
				continue
			}
		}
		if err := k.localize(inner, dir, key); err != nil {
			return err
		}
	}
	return nil
}

// localCopy fetches a remote entry and returns its path from dir. Any other entry is returned as it is.
func (k *kustomizeFiles) localCopy(dir place, ref string) (string, error) {
	base, remote := parseRemoteBase(ref)
	if !remote || k.project.existsIn(dir, ref) && !strings.Contains(ref, "://") {
		// A base from git may not read the user's files, even when the user's own overlay brings it in.
		if file, err := dir.join(ref); err == nil && !strings.HasPrefix(ref, "~") {
			if _, statErr := os.Lstat(file.path); statErr == nil {
				return ref, k.project.permit(file)
			}
		}
		return ref, nil
	}
	var copied place
	var err error
	address, _ := parseURL(ref)
	isFile := isHTTP(ref) && address != nil && filepath.Ext(address.Path) != "" && filepath.Ext(address.Path) != ".git" && base.revision == ""
	if isFile {
		copied, err = k.download(place{url: address})
	} else if copied, err = k.project.checkout(k.ctx, dir, base.repository, base.revision); err == nil {
		copied.path = filepath.Join(copied.path, base.folder)
		err = k.project.permit(copied)
	} else if isHTTP(ref) && address != nil && base.revision == "" {
		if file, fileErr := k.download(place{url: address}); fileErr == nil {
			copied, err = file, nil
		}
	}
	if err != nil {
		return "", err
	}
	k.trees = append(k.trees, copied)
	return filepath.Rel(realPath(dir.path), copied.path)
}

func (k *kustomizeFiles) download(from place) (place, error) {
	data, err := k.project.read(k.ctx, from)
	if err != nil {
		return place{}, err
	}
	dir, err := k.project.fetcher.TempDir()
	if err != nil {
		return place{}, err
	}
	dir = realPath(dir)
	// A generator takes a file's name as the key.
	file := place{path: filepath.Join(dir, filepath.Base("/"+cmp.Or(strings.Trim(from.url.Path, "/."), "file"))), root: dir}
	return file, os.WriteFile(file.path, data, 0o600)
}
