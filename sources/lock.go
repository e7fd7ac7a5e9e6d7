package sources

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// LockResult says what WriteLock did.
type LockResult struct {
	Path    string `json:"path"`
	Pins    int    `json:"pins"`
	Changed bool   `json:"changed"`
}

// WriteLock pins and caches the remote sources of every deck, also those that are skipped, in deck.lock beside
// the Deckfile. Pins that exist stay, unless the project was opened with IgnoreLock.
func (p *Project) WriteLock(ctx context.Context, file *deckfile.Deckfile) (LockResult, error) {
	if p.Foreign {
		return LockResult{}, fmt.Errorf("%s isn't a file on this machine, so no lock can be written beside it. Clone it, or use deck bundle", p.Name)
	}
	if err := p.readLock(ctx); err != nil {
		return LockResult{}, err
	}
	p.fetcher.Warn = func(string) {} // adding what isn't pinned is the point
	var list []deckfile.Source
	for _, deck := range file.Decks {
		list = append(list, deck.Sources...)
	}
	problems := make([]error, len(list))
	each(list, func(i int, s deckfile.Source) {
		_, err := p.gather(ctx, s)
		if problems[i] = sourceError(s, err); err != nil && s.Skip {
			p.options.Warn(fmt.Sprintf("a skipped source isn't pinned: %v", problems[i]))
			problems[i] = nil
		}
	})
	if err := errors.Join(problems...); err != nil {
		return LockResult{}, err
	}
	text, err := fetch.FormatLock(p.fetcher.Used())
	if err != nil {
		return LockResult{}, err
	}
	pins, err := fetch.ParseLock(lockName, text)
	if err != nil {
		return LockResult{}, err
	}
	result := LockResult{Path: filepath.Join(p.base.path, lockName), Pins: len(pins)}
	if old, _ := os.ReadFile(result.Path); bytes.Equal(old, text) {
		return result, nil
	}
	result.Changed = true
	return result, home.WriteFile(result.Path, text, 0o644)
}
