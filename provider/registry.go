package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/getdeck/deck/provider/internal/driver"
)

// description is all that this package knows of a provider. A file of the provider's name registers it from init,
// and the list of providers in package deckfile lets a Deckfile name it. Most need only name, newDriver and list.
type description struct {
	name string
	// newDriver is nil for a provider that makes no clusters.
	newDriver func(driver.Spec) driver.Driver
	// list returns the names of its clusters on this machine. Providers that fail in the same words share one warning.
	list func(context.Context) ([]string, error)

	// readConfig reads a nativeConfig, or returns the default if there is none. Without it, a nativeConfig is ignored.
	readConfig func(*driver.Checker, driver.Log) driver.Config
	// version is what minVersion is compared with, if the provider's tool is built in.
	version string
	// limitsNames refuses a name that is longer than driver.MaxName.
	limitsNames bool
	// noPods says that its clusters have no nodes.
	noPods bool
	// findByServer recognises a running cluster of its own that is reached through a context.
	findByServer func(ctx context.Context, url string) (driver.Status, bool)
	// unavailable is the answer to any use of a provider that Deckfiles may name and deck doesn't have.
	unavailable error
	// prominence orders the providers in messages, the highest first.
	prominence int
}

// registry is in the order of messages. It doesn't change after init.
var registry []description

func register(d description) {
	if _, taken := lookUp(d.name); taken {
		panic("the provider " + d.name + " is registered twice")
	}
	registry = append(registry, d)
	slices.SortFunc(registry, func(a, b description) int {
		return cmp.Or(b.prominence-a.prominence, strings.Compare(a.name, b.name))
	})
}

func lookUp(name string) (description, bool) {
	for _, d := range registry {
		if d.name == name {
			return d, true
		}
	}
	return description{}, false
}

func unknownProvider(name string) error {
	var usable []string
	for _, d := range registry {
		if d.unavailable == nil {
			usable = append(usable, d.name)
		}
	}
	return fmt.Errorf("there is no provider %q. Use %s", name, enumerate(usable, "or"))
}

// enumerate writes "a, b or c".
func enumerate(names []string, conjunction string) string {
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}
