package sources

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

// LockResult says what WriteLock did.
type LockResult struct {
	Path string `json:"path"`
	Pins int    `json:"pins"`
	// Images counts the images that are pinned, which Pins doesn't.
	Images  int  `json:"images,omitempty"`
	Changed bool `json:"changed"`
}

// WriteLock pins and caches the remote sources of every deck, also those that are skipped or included, in deck.lock
// beside the Deckfile. Pins that exist stay, unless the project was opened with IgnoreLock. Those of images stay either way.
func (p *Project) WriteLock(ctx context.Context, file *deckfile.Deckfile) (LockResult, error) {
	return p.WriteLockWithImages(ctx, file, func(known []imageuse.Locked) ([]imageuse.Locked, error) { return known, nil })
}

// WriteLockWithImages is WriteLock with the images that pin returns. That is called once the sources are fetched, with
// the images of the present lock and then those of the included decks' locks.
func (p *Project) WriteLockWithImages(ctx context.Context, file *deckfile.Deckfile, pin func(known []imageuse.Locked) ([]imageuse.Locked, error)) (LockResult, error) {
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
	images, err := pin(p.LockedImages())
	if err != nil {
		return LockResult{}, err
	}
	images = slices.DeleteFunc(images, func(image imageuse.Locked) bool { return image.Digest == "" })
	return p.saveLock(fetch.Lock{Pins: p.resolver.Fetcher.Used(), Images: images})
}

func (p *Project) saveLock(lock fetch.Lock) (LockResult, error) {
	text, err := fetch.FormatLock(lock)
	if err != nil {
		return LockResult{}, err
	}
	saved, err := fetch.ParseLock(location.LockName, text)
	if err != nil {
		return LockResult{}, err
	}
	result := LockResult{Path: filepath.Join(p.resolver.Base.Path, location.LockName), Pins: len(saved.Pins), Images: len(saved.Images)}
	if old, _ := os.ReadFile(result.Path); bytes.Equal(old, text) {
		return result, nil
	}
	result.Changed = true
	return result, home.WriteFile(result.Path, text, 0o644)
}

// LockedImages returns the images that the locks pin, the project's own first. Load and Compose read those.
func (p *Project) LockedImages() []imageuse.Locked { return slices.Clone(p.lockedImages) }

// readLock loads the lock beside the Deckfile, once, before the first source is fetched.
func (p *Project) readLock(ctx context.Context) error {
	if p.lockIsRead || p.bundle != nil {
		return nil
	}
	p.lockIsRead = true
	defer p.resolver.Fetcher.Forget() // the Deckfile and its lock aren't sources
	if !p.options.IgnoreLock {
		lock, err := p.lockBeside(ctx, p.resolver)
		p.resolver.Fetcher.Lock = lock.Pins
		p.lockedImages = lock.Images
		return err
	}
	if !p.Foreign {
		p.lockedImages = p.imagesToRenew(ctx)
	}
	return nil
}

var imageLine = regexp.MustCompile(`(?m)^ *- image: (\S+)`)

// imagesToRenew returns the own images of a lock that is about to be replaced. Of a damaged one, as after a merge,
// it returns only the names, which are enough to go on pinning.
func (p *Project) imagesToRenew(ctx context.Context) (images []imageuse.Locked) {
	if lock, err := p.lockBeside(ctx, p.resolver); err == nil {
		return slices.DeleteFunc(lock.Images, func(image imageuse.Locked) bool { return image.Inherited })
	}
	text, _ := p.resolver.ReadIn(ctx, p.resolver.Base, location.LockName)
	for _, line := range imageLine.FindAllSubmatch(text, -1) {
		images = append(images, imageuse.Locked{Image: string(line[1])})
	}
	return images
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
	lock, err := p.lockBeside(ctx, apart)
	for _, image := range lock.Images {
		p.lockedImages = append(p.lockedImages, imageuse.Locked{Image: image.Image, Digest: image.Digest, Inherited: true})
	}
	return lock.Pins, err
}

// lockBeside returns the lock beside a resolver's Deckfile, whose Pins are nil if there is none.
func (p *Project) lockBeside(ctx context.Context, r *location.Resolver) (fetch.Lock, error) {
	file, err := r.Base.Join(location.LockName)
	if err != nil {
		return fetch.Lock{}, err
	}
	text, err := r.Read(ctx, file)
	if location.IsAbsent(err) || file.URL != nil && p.serverHasNoLock(text, err) {
		return fetch.Lock{}, nil
	} else if err != nil {
		return fetch.Lock{}, err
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
