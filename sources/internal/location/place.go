// Package location resolves a ref to a place on disk, at a URL or in a git checkout, and reads it if trust allows.
package location

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// Place is a file or folder, on disk or at a URL.
type Place struct {
	URL  *url.URL
	Path string
	// Root, if set, is the tree that the place may not leave without trust.
	Root string
	// Repository names the git repository that Root is a checkout of.
	Repository string
}

// String names the place for people, without credentials or a temporary folder.
func (p Place) String() string {
	if p.URL != nil {
		return fetch.Display(p.URL.String())
	}
	inner, err := filepath.Rel(p.Root, p.Path)
	switch {
	case p.Repository == "" || err != nil || !filepath.IsLocal(inner):
		return p.Path
	case inner == ".":
		return p.Repository
	}
	return p.Repository + "//" + filepath.ToSlash(inner)
}

// Is reports whether two places are the same file, and with the same limits of trust.
func (p Place) Is(other Place) bool {
	if p.URL != nil || other.URL != nil {
		return p.URL != nil && other.URL != nil && p.URL.String() == other.URL.String()
	}
	return p.Root == other.Root && RealPath(p.Path) == RealPath(other.Path)
}

// IsDir reports whether p is a folder on disk.
func (p Place) IsDir() bool {
	info, err := os.Stat(p.Path)
	return p.URL == nil && err == nil && info.IsDir()
}

// Parent returns the folder that holds p.
func (p Place) Parent() Place {
	if p.URL != nil {
		return Place{URL: p.URL.ResolveReference(&url.URL{Path: "./"})}
	}
	p.Path = filepath.Dir(p.Path)
	return p
}

// Nowhere is the root of a Deckfile that has no folder on this machine: every path is outside it.
const Nowhere = "\x00"

// Join resolves a ref against the folder p.
func (p Place) Join(ref string) (Place, error) {
	if IsHTTP(ref) {
		address, err := ParseURL(ref)
		return Place{URL: address}, err
	}
	ref = home.Expand(strings.TrimPrefix(ref, "file://"))
	switch {
	case filepath.IsAbs(ref) && p.URL != nil:
		return Place{Path: ref, Root: Nowhere}, nil
	case filepath.IsAbs(ref):
		p.Path = filepath.Clean(ref)
	case p.URL != nil:
		return Place{URL: p.URL.ResolveReference(&url.URL{Path: "./" + strings.ReplaceAll(ref, `\`, "/")})}, nil
	default:
		p.Path = firstExisting(p.Path, ref, strings.ReplaceAll(ref, `\`, "/"), norm.NFC.String(ref), norm.NFD.String(ref))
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

// Has reports whether ref names something on disk, seen from the folder p.
func (p Place) Has(ref string) bool {
	file, err := p.Join(ref)
	if err != nil || file.URL != nil {
		return false
	}
	_, err = os.Stat(file.Path)
	return err == nil
}

// Escapes reports whether p is outside its Root, by its name or by a link.
func (p Place) Escapes() bool {
	return p.URL == nil && p.Root != "" && !Within(p.Root, RealPath(p.Path))
}

// Within reports whether path is root or lies under it.
func Within(root, path string) bool {
	inner, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(inner)
}

// RealPath makes a path absolute and resolves the links in as much of it as exists.
func RealPath(path string) string {
	path, _ = filepath.Abs(home.Expand(path))
	return home.Resolve(path)
}
