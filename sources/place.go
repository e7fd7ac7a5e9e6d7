package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/suggest"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// maxFile bounds one file on disk, as the download limit does one from the network.
const maxFile = 128 << 20

// place is a file or folder, on disk or at a URL.
type place struct {
	url  *url.URL
	path string
	// root, if set, is the tree that the place may not leave without trust.
	root string
	// repository names the git repository that root is a checkout of.
	repository string
}

func (p place) String() string {
	if p.url != nil {
		return fetch.Display(p.url.String())
	}
	if inner, err := filepath.Rel(p.root, p.path); p.repository != "" && err == nil && !filepath.IsAbs(inner) {
		if inner == "." {
			return p.repository
		} else if filepath.IsLocal(inner) {
			return p.repository + "//" + filepath.ToSlash(inner)
		}
	}
	return p.path
}

func (p place) isDir() bool {
	info, err := os.Stat(p.path)
	return p.url == nil && err == nil && info.IsDir()
}

func (p place) parent() place {
	if p.url != nil {
		return place{url: p.url.ResolveReference(&url.URL{Path: "./"})}
	}
	p.path = filepath.Dir(p.path)
	return p
}

// nowhere is the root of a Deckfile that has no folder on this machine: every path is outside it.
const nowhere = "\x00"

// join resolves a ref against the folder p.
func (p place) join(ref string) (place, error) {
	if isHTTP(ref) {
		address, err := parseURL(ref)
		return place{url: address}, err
	}
	ref = home.Expand(strings.TrimPrefix(ref, "file://"))
	switch {
	case filepath.IsAbs(ref) && p.url != nil:
		return place{path: ref, root: nowhere}, nil
	case filepath.IsAbs(ref):
		p.path = filepath.Clean(ref)
	case p.url != nil:
		return place{url: p.url.ResolveReference(&url.URL{Path: "./" + strings.ReplaceAll(ref, `\`, "/")})}, nil
	default:
		p.path = firstExisting(p.path, ref, strings.ReplaceAll(ref, `\`, "/"), norm.NFC.String(ref), norm.NFD.String(ref))
	}
	return p, nil
}

// firstExisting allows for a ref written on another system, with its slashes or its way of storing accents.
func firstExisting(dir string, spellings ...string) string {
	for _, spelling := range spellings {
		if _, err := os.Lstat(filepath.Join(dir, spelling)); err == nil {
			return filepath.Join(dir, spelling)
		}
	}
	return filepath.Join(dir, spellings[0])
}

var (
	httpRef    = regexp.MustCompile(`(?i)^https?://`)
	gitRef     = regexp.MustCompile(`^(git@|git://|ssh://)|\.git/?(//[^#]*)?(#.*)?$`)
	remoteRepo = regexp.MustCompile(`^(?i:https?|ssh|git)://|^[^/\\]{2,}:[^/]|^[^/\\]+@[^/\\]+:`)
)

func isHTTP(ref string) bool { return httpRef.MatchString(ref) }
func isOCI(ref string) bool  { return strings.HasPrefix(ref, "oci://") }
func isGit(ref string) bool  { return gitRef.MatchString(ref) && !isOCI(ref) }

func isLocalGit(repository string) bool { return !remoteRepo.MatchString(repository) }

func localGitPath(repository string) string {
	return home.Expand(strings.TrimPrefix(repository, "file://"))
}

// splitGit takes repository//folder#revision apart.
func splitGit(ref string) (repository, folder, revision string) {
	repository, revision, _ = strings.Cut(ref, "#")
	if before, after, found := strings.Cut(repository, ".git//"); found {
		return before + ".git", after, revision
	}
	return strings.TrimSuffix(repository, "/"), "", revision
}

// locate resolves a source's ref, path and targetRevision against base, checking out a git ref.
func (p *Project) locate(ctx context.Context, base place, ref, path, revision string) (place, error) {
	var found place
	var err error
	if isGit(ref) {
		repository, folder, inRef := splitGit(ref)
		if found, err = p.checkout(ctx, base, repository, cmp.Or(revision, inRef)); err != nil {
			return place{}, err
		}
		path = folder + "/" + path
	} else if found, err = base.join(ref); err != nil {
		return place{}, err
	}
	if path = strings.Trim(path, "/"); path == "" || path == "." {
		return found, nil
	}
	if found.url != nil {
		return place{url: found.url.JoinPath(path)}, nil
	}
	return found.join("./" + path)
}

func (p *Project) checkout(ctx context.Context, base place, repository, revision string) (place, error) {
	if err := fetch.CheckGit(repository, revision); err != nil {
		return place{}, err
	}
	address := repository
	if isLocalGit(repository) {
		local, err := base.join(repository)
		if err == nil {
			err = p.permit(local)
		}
		if err != nil {
			return place{}, err
		}
		if address = realPath(local.path); local.url != nil {
			address = local.url.String()
		}
	}
	tree, err := p.fetcher.Git(ctx, address, repository, revision)
	dir := realPath(tree.Dir)
	return place{path: dir, root: dir, repository: fetch.Display(repository)}, err
}

// read returns the content of a file.
func (p *Project) read(ctx context.Context, file place) ([]byte, error) {
	if file.url != nil {
		return p.fetcher.URL(ctx, file.url.String())
	}
	if err := p.permit(file); err != nil {
		return nil, err
	}
	info, err := os.Stat(file.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, missingError{file}
	case err != nil:
		return nil, fmt.Errorf("can't read %s: %w", file, errors.Unwrap(err))
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder, where a file is needed", file)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a pipe or a device, where a file is needed", file)
	case info.Size() > maxFile:
		return nil, fmt.Errorf("%s is over the limit of %d MiB", file, maxFile>>20)
	}
	return os.ReadFile(file.path)
}

type missingError struct{ file place }

func (missingError) Unwrap() error { return fs.ErrNotExist }

func (e missingError) Error() string {
	var names []string
	siblings, _ := os.ReadDir(filepath.Dir(e.file.path))
	for _, sibling := range siblings {
		names = append(names, sibling.Name())
	}
	if near := suggest.Nearest(filepath.Base(e.file.path), names); near != "" && near != filepath.Base(e.file.path) {
		return fmt.Sprintf("%s doesn't exist (but %s does)", e.file, near)
	}
	return fmt.Sprintf("%s doesn't exist", e.file)
}
