package fetch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/getdeck/deck/sources/internal/archive"
)

// The limits on the submodules of one checkout. docs/security.md states them.
const (
	maxSubmoduleDepth = 10
	maxSubmodules     = 1000
)

const (
	gitmodules = ".gitmodules"
	// recordName is where a packed checkout lists its submodules. No file of a repository can have that name.
	recordName = ".git/submodules.json"
	// gitlinkMode marks a submodule in a git tree.
	gitlinkMode = "160000"
)

// Tree is a checkout.
type Tree struct {
	Dir        string
	Remote     Remote
	Submodules []Submodule

	// pin is its own, and top that of the outermost repository.
	pin, top Pin
	depth    int
	limits   *treeLimits
}

// Submodule is a folder of a checkout whose content is in another repository.
type Submodule struct {
	Path string `json:"path"`
	// URL is as .gitmodules has it, and empty if that doesn't name the submodule.
	URL string `json:"url"`
	// Commit is empty if the checkout was cached without a record of its submodules.
	Commit string `json:"commit"`
	// Excluded stands for update = none.
	Excluded bool `json:"excluded,omitempty"`
}

// treeLimits is what a checkout and its submodules have used between them.
type treeLimits struct {
	sync.Mutex
	budget     *archive.Budget
	submodules int
}

// Submodule fills the folder of one of a checkout's submodules, and returns that as a checkout. The parent's commit
// pins the submodule's, so a cached one is never fetched again.
func (f *Fetcher) Submodule(ctx context.Context, parent *Tree, s Submodule, remote Remote) (*Tree, error) {
	if err := CheckGit(remote.Address, ""); err != nil {
		return nil, err
	}
	tree := &Tree{Dir: filepath.Join(parent.Dir, s.Path), Remote: remote, top: parent.top, depth: parent.depth + 1, limits: parent.limits}
	if s.Commit == "" {
		current, err := f.cloneAgain(ctx, parent)
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(current.Submodules, func(other Submodule) bool { return other.Path == s.Path })
		if at < 0 {
			return tree, nil // .gitmodules has outlived it
		}
		s = current.Submodules[at]
	}
	tree.pin = Pin{Git: Display(remote.Name), Requested: s.Commit, Commit: s.Commit}
	result, err := f.contents.do(remote.Address+"\x00"+commitKey(tree.pin), func() (fetched, error) {
		return f.obtain(ctx, tree.pin, &tree.pin, f.cloner(remote, tree.pin))
	})
	if err != nil {
		return nil, err
	}
	f.use(tree.pin)
	noteFetched(parent, s)
	if err := tree.unpack(ctx, result.data); err != nil {
		return nil, fmt.Errorf("together with its repository and the submodules before it: %w. Give the source a narrower path", err)
	}
	return tree, nil
}

// AdmitSubmodule counts one more of the checkout's submodules against the limits.
func (t *Tree) AdmitSubmodule() error {
	t.limits.Lock()
	defer t.limits.Unlock()
	t.limits.submodules++
	switch {
	case t.depth >= maxSubmoduleDepth:
		return fmt.Errorf("submodules are nested over the limit of %d deep", maxSubmoduleDepth)
	case t.limits.submodules > maxSubmodules:
		return fmt.Errorf("more than the limit of %d submodules are read in one checkout. Give the source a narrower path", maxSubmodules)
	}
	return nil
}

// cloneAgain replaces a cached checkout that lacks the record of its submodules, and returns one that has it.
func (f *Fetcher) cloneAgain(ctx context.Context, old *Tree) (*Tree, error) {
	return f.trees.do(old.Dir, func() (*Tree, error) {
		result, err := f.fetchAnew(ctx, old.pin, &old.pin, f.cloner(old.Remote, old.pin))
		if err != nil {
			return nil, fmt.Errorf("the cached copy of its repository doesn't say which commit it is at: %w", err)
		}
		return f.newTree(ctx, old.Remote, result)
	})
}

// newTree unpacks a repository into a temporary folder.
func (f *Fetcher) newTree(ctx context.Context, remote Remote, content fetched) (*Tree, error) {
	dir, err := f.TempDir()
	if err != nil {
		return nil, err
	}
	tree := &Tree{Dir: dir, Remote: remote, pin: content.pin, top: content.pin, limits: &treeLimits{budget: archive.OnDisk()}}
	return tree, tree.unpack(ctx, content.data)
}

// unpack writes the checkout's files, and an empty folder for each submodule.
func (t *Tree) unpack(ctx context.Context, packed []byte) error {
	t.limits.Lock()
	defer t.limits.Unlock()
	if err := archive.Extract(bytes.NewReader(packed), t.Dir, t.limits.budget); err != nil {
		return err
	}
	root, err := os.OpenRoot(t.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	listed, err := takeRecord(ctx, root)
	if err != nil {
		return err
	}
	for _, s := range listed {
		// Anything that is there already, or that leads outside, is no submodule, whatever .gitmodules says.
		if _, err := root.Lstat(s.Path); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := archive.MakeFolder(root, s.Path); err != nil {
			return err
		}
		t.Submodules = append(t.Submodules, s)
	}
	return ctx.Err()
}

// takeRecord reads and removes the record of an unpacked checkout. Without one, it makes do with .gitmodules.
func takeRecord(ctx context.Context, root *os.Root) (listed []Submodule, err error) {
	record, err := root.ReadFile(recordName)
	if err != nil {
		return declaredSubmodules(ctx, root.Name()), nil
	}
	if err := json.Unmarshal(record, &listed); err != nil {
		return nil, err
	}
	return listed, root.RemoveAll(filepath.Dir(recordName))
}

// recordSubmodules returns the file that lists the submodules of a fresh clone, if there is anything to say.
func recordSubmodules(ctx context.Context, dir string) ([]archive.File, error) {
	folders, err := git(ctx, dir, "ls-tree", "-r", "-d", "-z", "HEAD")
	if err != nil {
		return nil, err
	}
	declared := map[string]Submodule{}
	for _, s := range declaredSubmodules(ctx, dir) {
		declared[s.Path] = s
	}
	var listed []Submodule
	for entry := range strings.SplitSeq(folders, "\x00") {
		about, name, _ := strings.Cut(entry, "\t")
		if commit, isSubmodule := strings.CutPrefix(about, gitlinkMode+" commit "); isSubmodule {
			listed = append(listed, Submodule{Path: name, URL: declared[name].URL, Commit: commit, Excluded: declared[name].Excluded})
		}
	}
	if ctx.Err() != nil || len(listed)+len(declared) == 0 {
		return nil, ctx.Err()
	}
	record, err := json.Marshal(listed)
	return []archive.File{{Name: recordName, Data: record}}, err
}

// declaredSubmodules reads .gitmodules. One that git can't parse declares none, which matters only if one is read.
func declaredSubmodules(ctx context.Context, dir string) []Submodule {
	if info, err := os.Lstat(filepath.Join(dir, gitmodules)); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := git(ctx, dir, "config", "--null", "--file", gitmodules, "--list")
	settings := map[string]string{}
	var sections []string
	for entry := range strings.SplitSeq(text, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = value
		if section, found := strings.CutSuffix(key, ".path"); found && strings.HasPrefix(key, "submodule.") && filepath.IsLocal(value) {
			sections = append(sections, section)
		}
	}
	var declared []Submodule
	for _, section := range sections {
		declared = append(declared, Submodule{
			Path: settings[section+".path"], URL: settings[section+".url"], Excluded: settings[section+".update"] == "none",
		})
	}
	return declared
}
