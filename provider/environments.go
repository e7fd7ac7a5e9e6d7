package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/home"
)

// Environment is a cluster that deck made, or a deck that it installed by context with an instance or a TTL.
type Environment struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	Context  string `json:"context"`
	Instance string `json:"instance,omitempty"`
	// State is running, stopped or incomplete for a cluster, and installed for a deck.
	State   string    `json:"state"`
	Origin  string    `json:"origin,omitempty"`
	Ports   []Port    `json:"ports"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Deck, Namespace and Server are set for a deck that was installed by context.
	Deck      string `json:"deck,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Server    string `json:"server,omitempty"`
}

// Open returns the provider of an environment that List returned.
func (e Environment) Open() (*Provider, error) {
	p, err := New(&deckfile.Cluster{Provider: e.Provider}, Options{Context: e.Context})
	if err == nil && p.driver != nil {
		p.Name = e.Name
	}
	return p, err
}

// List returns the environments on this machine. What it can't look at goes to warn.
func List(ctx context.Context, warn func(string)) []Environment {
	var found []Environment
	folders, _ := os.ReadDir(home.Path("bare"))
	for _, folder := range folders {
		found = append(found, Environment{Name: folder.Name(), Provider: "bare"})
	}
	for kind, label := range map[string]string{"k3d": k3dClusterLabel, "kind": kindClusterLabel} {
		containers, err := listContainers(ctx, label)
		if err != nil {
			warn("k3d and kind clusters aren't listed: Docker doesn't answer.")
			break
		}
		for _, c := range containers {
			if c.Labels[label] != "" {
				found = append(found, Environment{Name: c.Labels[label], Provider: kind})
			}
		}
	}
	order := func(a, b Environment) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Provider, b.Provider))
	}
	slices.SortFunc(found, order)
	environments := rememberedDecks(warn)
	for _, e := range slices.CompactFunc(found, func(a, b Environment) bool { return order(a, b) == 0 }) {
		var s status
		p, err := e.Open()
		if err == nil {
			s, err = p.driver.inspect(ctx)
		}
		if err != nil {
			warn(fmt.Sprintf("cluster %s isn't listed: %v", e.Name, err))
			continue
		}
		e.Context, e.Ports, e.State = e.Provider+"-"+e.Name, append([]Port{}, s.ports...), "stopped"
		switch {
		case s.halfMade:
			e.State = "incomplete"
		case s.record == nil || !s.record.Made:
			continue
		default:
			e.Instance, e.Origin, e.Created, e.Expires = s.record.Instance, s.record.Origin, s.record.Created, s.record.Expires
			if s.running {
				e.State = "running"
			}
		}
		environments = append(environments, e)
	}
	slices.SortStableFunc(environments, order)
	return environments
}

// rememberedDeck is the stored form of an environment that has no cluster of its own.
type rememberedDeck struct {
	FormatVersion int         `json:"formatVersion"`
	Environment   Environment `json:"environment"`
}

func (e Environment) path() string {
	return home.Path("environments", digest([]byte(strings.Join([]string{e.Context, e.Namespace, e.Deck, e.Instance}, "\x00")))[:16]+".json")
}

// Remember records a deck that was installed by context, for List. A zero Expires keeps the one recorded before.
func Remember(e Environment) error {
	e.Name, e.Provider, e.State, e.Ports = e.Namespace+"/"+e.Deck, "kubectlctx", "installed", []Port{}
	e.Created = time.Now().UTC().Truncate(time.Second)
	if old, err := readRemembered(e.path()); err == nil {
		e.Created, e.Expires = old.Created, cmp.Or(e.Expires, old.Expires)
	}
	data, err := json.Marshal(rememberedDeck{recordFormat, e})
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
	if stored.FormatVersion > recordFormat {
		err = errors.New("a later deck wrote it")
	}
	return stored.Environment, err
}

func rememberedDecks(warn func(string)) []Environment {
	environments := []Environment{}
	dir := home.Path("environments")
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".json" {
			continue
		}
		if e, err := readRemembered(filepath.Join(dir, file.Name())); err != nil {
			warn(fmt.Sprintf("%s can't be read: %v", filepath.Join(dir, file.Name()), err))
		} else {
			environments = append(environments, e)
		}
	}
	return environments
}
