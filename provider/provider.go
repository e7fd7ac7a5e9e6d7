// Package provider takes a Deckfile's cluster block and returns a running cluster with its rest.Config.
// It makes, starts, stops and deletes k3d, kind and bare clusters, and connects to those that a context names.
package provider

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/getdeck/deck/deckfile"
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
	// ReadFile reads a file that nativeConfig names.
	ReadFile func(ctx context.Context, name string) ([]byte, error)
	// These may be nil, and are called from several goroutines.
	Progress, Warn, Debug func(message string)
}

// Provider manages one cluster.
type Provider struct {
	// Kind is k3d, kind, bare, kubectlctx or beiboot.
	Kind string
	// Name is the cluster's. It is empty for kubectlctx.
	Name string

	definition deckfile.Cluster
	options    Options
	driver     driver
	native     nativeConfig
}

// Cluster is a cluster that answers.
type Cluster struct {
	Name     string `json:"name"`
	Context  string `json:"context"`
	Provider string `json:"provider"`
	Ports    []Port `json:"ports"`
	// Expires is zero if the cluster has no TTL.
	Expires time.Time `json:"expires,omitzero"`

	Config *rest.Config `json:"-"`
	// NoPods says that the cluster has no nodes, and NoControllers that it has no controller manager either.
	NoPods        bool `json:"-"`
	NoControllers bool `json:"-"`
	// Images maps each image that was loaded from the local Docker to its ID.
	Images map[string]string `json:"-"`
	// HostPorts maps each TCP host port that the Deckfile names to the one in use, or to 0 if it isn't published.
	HostPorts map[int]int `json:"-"`
}

// Port is a port of the cluster that is published on the host.
type Port struct {
	Host      int    `json:"host"`
	Container int    `json:"container"`
	Protocol  string `json:"protocol"`
}

// driver is one way of running a cluster.
type driver interface {
	inspect(ctx context.Context) (status, error)
	// create returns the host ports that it moved for an instance.
	create(ctx context.Context) (moved map[int]int, err error)
	start(ctx context.Context) error
	stop(ctx context.Context) error
	// remove deletes whatever exists of the cluster.
	remove(ctx context.Context) error
	kubeconfig(ctx context.Context) (*clientcmdapi.Config, error)
	save(ctx context.Context, r record) error
}

// status is what a driver finds.
type status struct {
	exists, running bool
	// halfMade marks a cluster whose creation deck began and didn't finish.
	halfMade bool
	// record is nil for a cluster that deck has never used.
	record        *record
	ports         []Port
	noControllers bool
}

// nativeConfig is what deck needs to know of a provider's own config.
type nativeConfig struct {
	name, digest string
	ports        []hostPort
	// files are read at creation, and reaches is what else the config asks of this machine.
	files, reaches []string
	// keepKubeconfig and keepContext turn off merging the context and selecting it.
	keepKubeconfig, keepContext bool
}

// builtIn holds the versions that minVersion is compared with.
var builtIn = map[string]string{"k3d": k3dVersion, "kind": kindVersion}

// maxName is k3d's limit, which leaves room for its nodes' names within a host name.
const maxName = 32

var (
	clusterName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`)
	notInName   = regexp.MustCompile(`[^a-z0-9]+`)
)

// New checks a cluster block, which may be nil, with no Docker and no network. Mistakes are of type deckfile.Errors.
func New(definition *deckfile.Cluster, options Options) (*Provider, error) {
	for _, report := range []*func(string){&options.Progress, &options.Warn, &options.Debug} {
		if *report == nil {
			*report = func(string) {}
		}
	}
	p := &Provider{definition: deckfile.Cluster{Provider: "kubectlctx"}, options: options}
	if definition != nil {
		p.definition = *definition
	}
	p.Kind = cmp.Or(strings.ToLower(options.Provider), p.definition.Provider)
	own := p.Kind == p.definition.Provider

	// A config for another provider still says what the cluster is called, and which ports won't be there.
	var problems deckfile.Errors
	k3d, kind := &k3dDriver{Provider: p}, &kindDriver{Provider: p}
	switch p.definition.Provider {
	case "k3d":
		p.native, problems = k3d.configure(p.definition.NativeConfig)
	case "kind":
		p.native, problems = kind.configure(p.definition.NativeConfig)
	}
	if own {
		problems = append(p.checkMinVersion(), problems...)
	} else {
		p.native, problems = nativeConfig{name: p.native.name, ports: p.native.ports}, nil
	}
	switch p.Kind {
	case "k3d":
		if p.driver = k3d; !own {
			_, problems = k3d.configure(nil)
		}
	case "kind":
		if p.driver = kind; !own {
			_, problems = kind.configure(nil)
		}
	case "bare":
		p.driver = &bareDriver{p}
	case "kubectlctx", "beiboot":
		return p, nil
	default:
		return nil, fmt.Errorf("there is no provider %q. Use k3d, kind, bare or kubectlctx", options.Provider)
	}
	if problem := p.name(); problem != "" {
		problems = append(deckfile.Errors{{Pos: p.definition.Pos, Message: problem}}, problems...)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return p, nil
}

func (p *Provider) name() (problem string) {
	derived := notInName.ReplaceAllString(strings.ToLower(p.options.DefaultName), "-")
	p.Name = cmp.Or(strings.Trim(cmp.Or(p.definition.Name, p.native.name, shorten(derived)), "-"), "deck")
	if !clusterName.MatchString(p.Name) || len(p.Name) > maxName && p.Kind == "k3d" && p.options.Instance == "" {
		return fmt.Sprintf("%q can't name a cluster. Use up to %d letters, digits and dashes.", p.Name, maxName)
	}
	if p.options.Instance != "" {
		if !p.options.KeepName {
			p.Name += "-" + p.options.Instance
		}
		p.Name = shorten(p.Name)
	}
	return ""
}

// shorten fits a name within the limit, and keeps different names different.
func shorten(name string) string {
	if len(name) <= maxName {
		return name
	}
	return strings.TrimRight(name[:maxName-7], "-.") + "-" + digest([]byte(name))[:6]
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (p *Provider) checkMinVersion() deckfile.Errors {
	have, isBuiltIn := builtIn[p.Kind]
	if p.definition.MinVersion == "" || !isBuiltIn {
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

// Files returns the files that nativeConfig names.
func (p *Provider) Files() []string { return p.native.files }

// Reaches lists what the cluster block asks of this machine, apart from Files.
func (p *Provider) Reaches() []string {
	list := append([]string{}, p.native.reaches...)
	if _, hasNodes := p.driver.(nodeDriver); hasNodes {
		for _, image := range p.definition.Images {
			list = append(list, "copy the image "+image+" from your Docker into the cluster")
		}
	}
	return list
}

// Context returns the name of the cluster's context in the kubeconfig.
func (p *Provider) Context() (string, error) {
	if p.driver == nil {
		name, _, err := loadContext(p.options.Context)
		return name, err
	}
	return p.Kind + "-" + p.Name, nil
}
