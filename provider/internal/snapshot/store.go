package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/suggest"
	"github.com/getdeck/deck/provider/internal/driver"
)

const extension = ".snapshot"

// Upper case is left out since many file systems don't tell it apart.
var validName = regexp.MustCompile(`^[a-z0-9][-a-z0-9_.]{0,63}$`)

// CheckName fails on a name that can't be a snapshot's.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q can't name a snapshot. Use up to 64 lower-case letters, digits, dots and dashes, as in seeded", name)
	}
	return nil
}

// Store holds the snapshots of one cluster, in deck's home. They outlive the cluster.
type Store struct{ Provider, Cluster string }

func (s Store) dir() string { return home.Path("snapshots", s.Provider+"-"+s.Cluster) }

// Path returns where a snapshot is, or would be.
func (s Store) Path(name string) string { return filepath.Join(s.dir(), name+extension) }

// Names lists the snapshots.
func (s Store) Names() (names []string, err error) {
	files, err := os.ReadDir(s.dir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		name, isSnapshot := strings.CutSuffix(file.Name(), extension)
		if isSnapshot && validName.MatchString(name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Require fails if there is no snapshot of a name.
func (s Store) Require(name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if _, err := os.Stat(s.Path(name)); !errors.Is(err, fs.ErrNotExist) {
		return nil // opening it says what else is wrong
	}
	names, _ := s.Names()
	if len(names) == 0 {
		return fmt.Errorf("the %s cluster %s has no snapshot. deck snapshot save NAME makes one", s.Provider, s.Cluster)
	}
	return fmt.Errorf("the %s cluster %s has no snapshot %q.%s", s.Provider, s.Cluster, name, suggest.HintOrList(name, names))
}

// Write stores a snapshot, in the place of any of its name once it is complete. The caller holds the cluster's lock.
func (s Store) Write(name string, header Header, export func(driver.PartWriter) error) error {
	s.RemovePartial()
	header.Provider, header.Cluster = s.Provider, s.Cluster
	return write(s.Path(name), header, export)
}

// Open reads a snapshot's header. Its error completes a sentence that begins with the snapshot.
func (s Store) Open(name string) (*File, error) {
	f, err := open(s.Path(name))
	if err != nil || f.Provider == s.Provider && f.Cluster == s.Cluster {
		return f, err
	}
	err = fmt.Errorf("is of the %s cluster %s, whose nodes and volumes are bound to that name", f.Provider, f.Cluster)
	return nil, errors.Join(err, f.Close())
}

// Delete removes a snapshot. The caller holds the cluster's lock.
func (s Store) Delete(name string) error {
	err := os.Remove(s.Path(name))
	s.RemovePartial()
	_ = os.Remove(s.dir()) // only if it is empty
	return err
}

// RemovePartial removes what a save that was killed has left. The caller holds the cluster's lock.
func (s Store) RemovePartial() {
	files, _ := os.ReadDir(s.dir())
	for _, file := range files {
		if home.IsPartial(file.Name()) {
			_ = os.Remove(filepath.Join(s.dir(), file.Name())) // it only takes up room
		}
	}
}
