// Package provider takes a Deckfile's cluster block and returns a running cluster with its rest.Config.
// It makes, starts, stops and deletes k3d, kind and bare clusters, and connects to those that a context names.
package provider

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Masterminds/semver/v3"
	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/provider/internal/driver"
)

// Options is what a provider needs beyond the Deckfile's cluster block.
type Options struct {
	// Provider overrides the Deckfile's. A nativeConfig that was written for another is then ignored.
	Provider string
	// Context is the kubeconfig context for kubectlctx. Empty means the current one.
	Context string
	// DefaultName names the cluster if neither the block nor its nativeConfig does.
	DefaultName string
	// Instance gives the cluster host ports of its own, and a name of its own unless KeepName is set.
	Instance string
	KeepName bool
	// Origin identifies the Deckfile, and Dir is its folder if it has a lasting one on this machine.
	Origin, Dir string
	// TTL, if not zero, is how long from now the cluster may live before deck gc removes it.
	TTL time.Duration
	// ClearTTL takes an earlier TTL back.
	ClearTTL bool
	// LeaveKubeconfig keeps Up and Delete away from the user's kubeconfig: no context is added, selected or removed.
	// The cluster is then reached through [Cluster.Config].
	LeaveKubeconfig bool
	// ReadFile reads a file that nativeConfig names.
	ReadFile func(ctx context.Context, name string) ([]byte, error)
	// These may be nil, and are called from several goroutines.
	Progress, Warn, Debug func(message string)
}

// Provider manages one cluster. Several may be used at once.
type Provider struct {
	// Kind is the provider's name, such as k3d or kubectlctx.
	Kind string
	// Name is the cluster's. It is empty for kubectlctx.
	Name string
	// ShortFor is the name that an instance's cluster would have had, if that is too long.
	ShortFor string

	definition  deckfile.Cluster
	options     Options
	description description
	config      driver.Config
	// unpublished holds the host ports of a nativeConfig that was written for another provider.
	unpublished []driver.HostPort
	// created is the creation time in the record of the cluster that Up made, or nil.
	created atomic.Pointer[time.Time]
}

var clusterName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`)

// New checks a cluster block, which may be nil, with no Docker and no network. Mistakes are of type deckfile.Errors.
func New(definition *deckfile.Cluster, options Options) (*Provider, error) {
	for _, report := range []*func(string){&options.Progress, &options.Warn, &options.Debug} {
		if *report == nil {
			*report = func(string) {}
		}
	}
	p := &Provider{definition: deckfile.Cluster{Provider: byContext}, options: options}
	if definition != nil {
		p.definition = *definition
	}
	p.Kind = cmp.Or(strings.ToLower(options.Provider), p.definition.Provider)
	var registered bool
	p.description, registered = lookUp(p.Kind)
	if !registered {
		return nil, unknownProvider(cmp.Or(options.Provider, p.Kind))
	}
	if !p.hasDriver() {
		return p, nil
	}
	configProblems := p.configure()
	nameProblems := p.chooseName()
	if problems := slices.Concat(nameProblems, configProblems); len(problems) > 0 {
		return nil, problems
	}
	return p, nil
}

// configure reads the nativeConfig, and checks it if it was written for the provider in use.
func (p *Provider) configure() (problems deckfile.Errors) {
	if p.Kind == p.definition.Provider {
		p.config, problems = p.readConfig(p.description, p.definition.NativeConfig)
		return append(p.checkMinVersion(), problems...)
	}
	// A config for another provider still says what the cluster is called, and which ports won't be there.
	other, _ := lookUp(p.definition.Provider)
	ignored, _ := p.readConfig(other, p.definition.NativeConfig)
	p.config, problems = p.readConfig(p.description, nil)
	p.config.Name = ignored.Name
	p.unpublished = ignored.Ports
	return problems
}

func (p *Provider) readConfig(d description, root *yaml.Node) (driver.Config, deckfile.Errors) {
	if d.readConfig == nil {
		return driver.Config{}, nil
	}
	checker := &driver.Checker{Root: root, Pos: p.definition.Pos}
	config := d.readConfig(checker, p.log())
	return config, checker.Errors
}

func (p *Provider) chooseName() deckfile.Errors {
	derived := driver.Shorten(words.Slug(p.options.DefaultName))
	given := cmp.Or(p.definition.Name, p.config.Name, derived)
	p.Name = cmp.Or(strings.Trim(given, "-"), "deck")
	isInstance := p.options.Instance != ""
	tooLong := p.description.limitsNames && len(p.Name) > driver.MaxName && !isInstance
	if tooLong || !clusterName.MatchString(p.Name) {
		message := fmt.Sprintf("%q can't name a cluster. Use up to %d letters, digits and dashes.", p.Name, driver.MaxName)
		return deckfile.Errors{{Pos: p.definition.Pos, Message: message}}
	}
	if isInstance {
		if !p.options.KeepName {
			p.Name += "-" + p.options.Instance
		}
		if short := driver.Shorten(p.Name); short != p.Name {
			p.ShortFor, p.Name = p.Name, short
		}
	}
	return nil
}

func (p *Provider) checkMinVersion() deckfile.Errors {
	have := p.description.version
	if p.definition.MinVersion == "" || have == "" {
		return nil
	}
	message := fmt.Sprintf("minVersion must be a version, such as 5.0.0, but is %q.", p.definition.MinVersion)
	if want, err := semver.NewVersion(p.definition.MinVersion); err == nil {
		if !want.GreaterThan(semver.MustParse(have)) {
			return nil
		}
		message = fmt.Sprintf("the Deckfile needs %s %s or later, and this deck has %s built in. Upgrade deck, or lower minVersion.", p.Kind, want, have)
	}
	return deckfile.Errors{{Pos: p.definition.MinVersionPos, Message: message}}
}

// hasDriver is false for a provider that only connects.
func (p *Provider) hasDriver() bool { return p.description.newDriver != nil }

// driver is made anew each time, so that it follows the exported Name.
func (p *Provider) driver() driver.Driver { return p.description.newDriver(p.spec()) }

func (p *Provider) spec() driver.Spec {
	return driver.Spec{
		Name: p.Name, Config: p.config, Images: p.definition.Images, ImageCache: p.definition.ImageCache,
		Instance: p.options.Instance, KeepName: p.options.KeepName, Dir: p.options.Dir, ReadFile: p.options.ReadFile, Log: p.log(),
		CanPull: func() {},
	}
}

func (p *Provider) log() driver.Log {
	return driver.Log{Progress: p.options.Progress, Warn: p.options.Warn, Debug: p.options.Debug}
}

// Files returns the files that nativeConfig names.
func (p *Provider) Files() []string { return p.config.Files }

// Reaches lists what the cluster block asks of this machine, apart from Files.
func (p *Provider) Reaches() []string {
	list := append([]string{}, p.config.Reaches...)
	if p.LoadsImages() {
		for _, image := range p.definition.Images {
			list = append(list, "copy the image "+image+" from your Docker into the cluster")
		}
	}
	return list
}

// Context returns the name of the cluster's context in the kubeconfig.
func (p *Provider) Context() (string, error) {
	if !p.hasDriver() {
		loaded, err := loadContext(p.options.Context)
		return loaded.name, err
	}
	return p.qualifiedName(), nil
}

// qualifiedName names the context and the lock of a cluster that has a driver.
func (p *Provider) qualifiedName() string { return p.Kind + "-" + p.Name }
