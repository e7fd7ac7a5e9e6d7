package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/provider/internal/driver"
)

// rememberedDeck is the stored form of an environment that has no cluster of its own.
type rememberedDeck struct {
	FormatVersion int         `json:"formatVersion"`
	Environment   Environment `json:"environment"`
}

func (e Environment) path() string {
	identity := strings.Join([]string{e.Context, e.Namespace, e.Deck, e.Instance}, "\x00")
	return home.Path("environments", driver.Digest([]byte(identity))[:16]+".json")
}

// Remember records a deck that was installed by context, for List. A zero Expires keeps the one that the same
// Deckfile recorded before.
func Remember(e Environment) error {
	e.Name = e.Namespace + "/" + e.Deck
	e.Provider = byContext
	e.State = "installed"
	e.Ports = []Port{}
	e.Created = time.Now().UTC().Truncate(time.Second)
	if old, err := readRemembered(e.path()); err == nil && old.Origin == e.Origin {
		e.Created = old.Created
		e.Expires = cmp.Or(e.Expires, old.Expires)
	}
	data, err := json.Marshal(rememberedDeck{driver.Format, e})
	if err != nil {
		return err
	}
	return home.WriteFile(e.path(), data, 0o600)
}

// Forget undoes Remember.
func Forget(e Environment) error {
	if err := os.Remove(e.path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func readRemembered(path string) (Environment, error) {
	var stored rememberedDeck
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if stored.FormatVersion > driver.Format {
		err = errors.New("a later deck wrote it")
	}
	return stored.Environment, err
}

// Remembered returns what Remember has recorded. It asks no cluster whether those decks are still there.
func Remembered(warn func(string)) []Environment {
	environments := []Environment{}
	dir := home.Path("environments")
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".json" {
			continue
		}
		path := filepath.Join(dir, file.Name())
		e, err := readRemembered(path)
		if err != nil {
			warn(fmt.Sprintf("%s can't be read: %v", path, err))
			continue
		}
		environments = append(environments, e)
	}
	return environments
}
