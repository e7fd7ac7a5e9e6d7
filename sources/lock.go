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
	"github.com/getdeck/deck/sources/internal/location"
)

// LockResult says what WriteLock did.
type LockResult struct {
	Path    string `json:"path"`
	Pins    int    `json:"pins"`
	Changed bool   `json:"changed"`
}

// WriteLock pins and caches the remote sources of every deck, also those that are skipped or included, in deck.lock
// beside the Deckfile. Pins that exist stay, unless the project was opened with IgnoreLock.
func (p *Project) WriteLock(ctx context.Context, file *deckfile.Deckfile) (LockResult, error) {
	if p.Foreign {
		return LockResult{}, fmt.Errorf("%s isn't a file on this machine, so no lock can be written beside it. Clone it, or use deck bundle", p.Name)
	}
	if err := p.readLock(ctx); err != nil {
		return LockResult{}, err
	}
	p.resolver.Fetcher.Locking = true
	p.lastLoad.set(nil)
	var problems []error
	for i := range file.Decks {
		for _, s := range p.gatherInputs(ctx, file, &file.Decks[i]) {
			err := sourceError(s.Source, s.Err)
			if err != nil && s.Skip {
				p.resolver.Warn(fmt.Sprintf("a skipped source isn't pinned: %v", err))
			} else {
				problems = append(problems, err)
			}
		}
	}
	if err := errors.Join(problems...); err != nil {
		return LockResult{}, err
	}
	text, err := fetch.FormatLock(p.resolver.Fetcher.Used())
	if err != nil {
		return LockResult{}, err
	}
	pins, err := fetch.ParseLock(location.LockName, text)
	if err != nil {
		return LockResult{}, err
	}
	result := LockResult{Path: filepath.Join(p.resolver.Base.Path, location.LockName), Pins: len(pins)}
	if old, _ := os.ReadFile(result.Path); bytes.Equal(old, text) {
		return result, nil
	}
	result.Changed = true
	return result, home.WriteFile(result.Path, text, 0o644)
}

// readLock loads the lock beside the Deckfile, once, before the first source is fetched.
func (p *Project) readLock(ctx context.Context) error {
	if p.lockIsRead || p.bundle != nil {
		return nil
	}
	p.lockIsRead = true
	defer p.resolver.Fetcher.Forget() // the Deckfile and its lock aren't sources
	if p.options.IgnoreLock {
		return nil
	}
	var err error
	p.resolver.Fetcher.Lock, err = p.lockBeside(ctx, p.resolver)
	return err
}

// pinsOfIncluded returns those of an included Deckfile's lock, unless the project's own has settled everything.
func (p *Project) pinsOfIncluded(ctx context.Context, r *location.Resolver) ([]fetch.Pin, error) {
	fetcher := p.resolver.Fetcher
	if fetcher.Lock != nil && !fetcher.Locking {
		return nil, nil
	}
	// That lock isn't a source, so it is fetched apart from them.
	apart := r.For(r.Deckfile, r.Base)
	apart.Fetcher = &fetch.Fetcher{Offline: fetcher.Offline, Memory: fetcher.Memory, Warn: fetcher.Warn}
	defer apart.Fetcher.Close()
	return p.lockBeside(ctx, apart)
}

// lockBeside returns the pins of the lock beside a resolver's Deckfile, or nil if there is none.
func (p *Project) lockBeside(ctx context.Context, r *location.Resolver) ([]fetch.Pin, error) {
	file, err := r.Base.Join(location.LockName)
	if err != nil {
		return nil, err
	}
	text, err := r.Read(ctx, file)
	if location.IsAbsent(err) || file.URL != nil && p.serverHasNoLock(text, err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return fetch.ParseLock(file.String(), text)
}

// serverHasNoLock allows for the many ways in which servers say "no such file", among them 403 and a page of their own.
func (p *Project) serverHasNoLock(answer []byte, err error) bool {
	if err == nil {
		return !bytes.Contains(answer, []byte("formatVersion"))
	}
	status, _ := errors.AsType[fetch.StatusError](err)
	return status.Code/100 == 4 || p.options.Offline
}
