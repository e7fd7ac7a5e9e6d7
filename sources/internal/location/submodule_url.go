package location

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/getdeck/deck/sources/internal/fetch"
)

var (
	anyScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://`)
	// hostPart is what comes before the path, in a URL or in user@host:path.
	hostPart = regexp.MustCompile(`^[^/]*://[^/]*/|^[^/]*:/?`)
)

// submoduleRemote resolves the url of a submodule as git does. The result is Restricted unless it is on this machine.
func submoduleRemote(parent fetch.Remote, url string) (fetch.Remote, error) {
	switch {
	case url == "":
		return fetch.Remote{}, errors.New(".gitmodules gives it no url, or can't be parsed. Mend that, or remove the submodule with git rm")
	case !strings.HasPrefix(url, "./") && !strings.HasPrefix(url, "../"):
		return fetch.Remote{Address: url, Name: url, Restricted: !isOnDisk(url)}, nil
	case isOnDisk(parent.Address):
		beside := func(repository string) string { return filepath.Join(strings.TrimPrefix(repository, "file://"), url) }
		return fetch.Remote{Address: beside(parent.Address), Name: beside(parent.Name)}, nil
	}
	host := hostPart.FindString(parent.Address)
	inner := path.Join(strings.TrimPrefix(parent.Address, host), url)
	if !filepath.IsLocal(inner) || anyScheme.MatchString(host) != anyScheme.MatchString(parent.Address) {
		return fetch.Remote{}, fmt.Errorf("its url %s leads above the top of %s", url, fetch.Display(parent.Address))
	}
	return fetch.Remote{Address: host + inner, Name: host + inner, Restricted: true}, nil
}

func isOnDisk(address string) bool {
	return strings.HasPrefix(address, "file://") || isLocalGit(address) && !anyScheme.MatchString(address)
}
