package load

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

// checkRef accepts what a Resolver can locate: a path, an http(s) URL or a git ref.
func checkRef(s deckfile.Source) error {
	return cmp.Or(checkAddress(s), checkScheme(s), checkNotOCI(s))
}

// checkAddress refuses a malformed git ref or URL.
func checkAddress(s deckfile.Source) error {
	switch {
	case location.IsGit(s.Ref):
		repository, _, revision := location.SplitGit(s.Ref)
		return fetch.CheckGit(repository, cmp.Or(s.TargetRevision, revision))
	case location.IsRemote(s.Ref):
		_, err := location.ParseURL(s.Ref)
		return err
	}
	return nil
}

func checkScheme(s deckfile.Source) error {
	scheme, _, found := strings.Cut(s.Ref, "://")
	if found && scheme != "file" && !location.IsRemote(s.Ref) {
		return fmt.Errorf("deck can't fetch %s:// refs. Use a path, http(s), git or oci://", scheme)
	}
	return nil
}

func checkNotOCI(s deckfile.Source) error {
	if location.IsOCI(s.Ref) {
		return errors.New("an oci:// ref is for a source of type helm")
	}
	return nil
}
