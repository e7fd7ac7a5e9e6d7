package load

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/textfile"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/location"
)

// kustomizeFiles reads files for kustomize. Each kustomization that is read has its remote entries replaced
// by local copies, so that they go through the lock, the cache and the limits like any other download.
type kustomizeFiles struct {
	ctx      context.Context
	resolver *location.Resolver
	// trees holds the folder being built, and each copy made for it.
	trees   []location.Place
	refusal error
	reads   kustomizeReads
	charts  kustomizeCharts
}

// placeOf returns a path as part of the tree that holds it, or else of the tree that was entered last.
func (k *kustomizeFiles) placeOf(path string) location.Place {
	file := k.trees[0]
	for _, tree := range k.trees[1:] {
		if location.Within(tree.Root, path) {
			file = tree
		}
	}
	file.Path = path
	return file
}

// readGuarded reads a file that trust and the limits allow, and remembers it.
func (k *kustomizeFiles) readGuarded(file location.Place) ([]byte, error) {
	if err := k.resolver.Enter(k.ctx, file); err != nil {
		k.refusal = err
		return nil, err
	}
	data, err := k.resolver.Read(k.ctx, file)
	if err != nil {
		return nil, err
	}
	k.reads.files[location.RealPath(file.Path)] = data
	k.reads.inOrder = append(k.reads.inOrder, archive.File{Name: nearby(file), Data: data})
	if fault := textfile.Expansion(data); fault != nil {
		k.refusal = fault.In(file.String())
		return nil, k.refusal
	}
	return data, nil
}

// nearby names a file on this machine from the working folder, since kustomize asks for each by its absolute path.
func nearby(file location.Place) string {
	name, err := filepath.Rel(location.RealPath("."), file.Path)
	if file.URL != nil || file.Repository != "" || err != nil || !filepath.IsLocal(name) {
		return file.String()
	}
	return name
}

func (k *kustomizeFiles) ReadFile(path string) ([]byte, error) {
	if rendered, found := k.charts.served[path]; found {
		return rendered, nil
	}
	file := k.placeOf(path)
	data, err := k.readGuarded(file)
	if err != nil || !slices.Contains(kustomizationNames, filepath.Base(path)) {
		return data, err
	}
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil {
		k.reads.noteMistake(file, textfile.Syntax(data, err))
	}
	if len(root.Content) == 0 {
		return data, nil // whether that is a mistake is for kustomize to say
	}
	k.reads.noteKustomization(file, &root)
	data, err = k.rewrite(&root, file.Parent())
	if err != nil {
		k.refusal = fmt.Errorf("%s: %w", file, err)
	}
	return data, err
}

// rewrite returns a kustomization that asks for nothing but files.
func (k *kustomizeFiles) rewrite(root *yaml.Node, dir location.Place) ([]byte, error) {
	if err := k.localize(root, dir, ""); err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(root)
	if err != nil {
		return nil, err
	}
	return k.inflateCharts(dir, text)
}

// pathKeys are the keys of a kustomization, at any depth, whose values are files or folders.
var pathKeys = []string{
	"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators",
	"patchesStrategicMerge", "patches", "path", "files", "envs", "env",
}

// freeTextKeys hold mappings in which a key such as path means nothing to kustomize.
var freeTextKeys = []string{"labels", "commonLabels", "annotations", "commonAnnotations", "valuesInline", "valuesLocal"}

// localize replaces the remote entries under n, which is the value of key.
func (k *kustomizeFiles) localize(n *yaml.Node, dir location.Place, key string) error {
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
			key = n.Content[i-i%2].Value
			isKey := i%2 == 0
			if isKey || slices.Contains(freeTextKeys, key) {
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
func (k *kustomizeFiles) localCopy(dir location.Place, ref string) (string, error) {
	base, remote := parseRemoteBase(ref)
	if !remote || dir.Has(ref) && !strings.Contains(ref, "://") {
		return ref, k.enterLocal(dir, ref)
	}
	copied, err := k.fetchRemote(dir, ref, base)
	if err != nil {
		return "", err
	}
	k.trees = append(k.trees, copied)
	return filepath.Rel(location.RealPath(dir.Path), copied.Path)
}

// enterLocal readies an entry on disk, which kustomize looks at by itself if it is a folder.
func (k *kustomizeFiles) enterLocal(dir location.Place, ref string) error {
	file, err := dir.Join(ref)
	if err != nil || strings.HasPrefix(ref, "~") {
		return nil // what it means is for kustomize to say
	}
	if err := k.resolver.Reach(k.ctx, file); err != nil {
		return err
	}
	if _, err := os.Lstat(file.Path); err != nil {
		k.resolver.Note(file)
		return nil
	}
	// A base from git may not read the user's files, even when the user's own overlay brings it in.
	return k.resolver.Permit(file)
}

// fetchRemote gets an entry as a file or from git. A URL without a revision may be either.
func (k *kustomizeFiles) fetchRemote(dir location.Place, ref string, base remoteBase) (location.Place, error) {
	address, _ := location.ParseURL(ref)
	mayBeFile := location.IsHTTP(ref) && address != nil && base.revision == ""
	if mayBeFile && !slices.Contains([]string{"", ".git"}, filepath.Ext(address.Path)) {
		return k.download(location.Place{URL: address})
	}
	checkout, err := k.resolver.Checkout(k.ctx, dir, base.repository, base.revision)
	if err == nil {
		checkout.Path = filepath.Join(checkout.Path, base.folder)
		return checkout, k.resolver.Enter(k.ctx, checkout)
	}
	if mayBeFile {
		if file, fileErr := k.download(location.Place{URL: address}); fileErr == nil {
			return file, nil
		}
	}
	return location.Place{}, err
}

func (k *kustomizeFiles) download(from location.Place) (location.Place, error) {
	data, err := k.resolver.Read(k.ctx, from)
	if err != nil {
		return location.Place{}, err
	}
	dir, err := k.resolver.Fetcher.TempDir()
	if err != nil {
		return location.Place{}, err
	}
	dir = location.RealPath(dir)
	// A generator takes a file's name as the key.
	file := location.Place{Path: filepath.Join(dir, filepath.Base("/"+cmp.Or(strings.Trim(from.URL.Path, "/."), "file"))), Root: dir}
	return file, os.WriteFile(file.Path, data, 0o600)
}
