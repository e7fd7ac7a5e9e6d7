package location

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/getdeck/deck/sources/internal/fetch"
)

var (
	httpRef    = regexp.MustCompile(`(?i)^https?://`)
	gitRef     = regexp.MustCompile(`^(git@|git://|ssh://)|\.git/?(//[^#]*)?(#.*)?$`)
	remoteRepo = regexp.MustCompile(`^(?i:https?|ssh|git)://|^[^/\\]{2,}:[^/]|^[^/\\]+@[^/\\]+:`)
)

// IsHTTP reports whether ref is an http(s) URL. It may be a git ref too.
func IsHTTP(ref string) bool { return httpRef.MatchString(ref) }

// IsOCI reports whether ref is in an OCI registry.
func IsOCI(ref string) bool { return strings.HasPrefix(ref, "oci://") }

// IsGit reports whether ref names a git repository, or something in one.
func IsGit(ref string) bool { return gitRef.MatchString(ref) && !IsOCI(ref) }

// IsRemote reports whether ref must be fetched, wherever its Deckfile is.
func IsRemote(ref string) bool { return IsGit(ref) || IsHTTP(ref) || IsOCI(ref) }

// LocalRepository returns the repository of a git ref, if that is on this machine.
func LocalRepository(ref string) (repository string, ok bool) {
	repository, _, _ = SplitGit(ref)
	return repository, IsGit(ref) && isLocalGit(repository)
}

func isLocalGit(repository string) bool { return !remoteRepo.MatchString(repository) }

// SplitGit takes repository//folder#revision apart.
func SplitGit(ref string) (repository, folder, revision string) {
	repository, revision, _ = strings.Cut(ref, "#")
	if before, after, found := strings.Cut(repository, ".git//"); found {
		return before + ".git", after, revision
	}
	return strings.TrimSuffix(repository, "/"), "", revision
}

// ParseURL parses an address that has a host. Its error holds no credentials.
func ParseURL(ref string) (*url.URL, error) {
	address, err := url.Parse(ref)
	if err != nil || address.Host == "" {
		return nil, fmt.Errorf("%s isn't a valid URL", fetch.Display(ref))
	}
	return address, nil
}
