package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/getdeck/deck/internal/home"
)

const (
	// startTimeout bounds making or starting a cluster, once its images are on this machine.
	startTimeout = 5 * time.Minute
	// changeTimeout bounds stopping or deleting one.
	changeTimeout = 2 * time.Minute
	// lockTimeout leaves another process the time to pull its images too.
	lockTimeout = 20 * time.Minute
)

var errBeiboot = errors.New("the beiboot provider isn't available in deck. --provider k3d runs the same deck on this machine")

// State is what there is of a cluster.
type State struct {
	Exists, Running bool
	// MadeByDeck is false for a cluster of the same name that another program made.
	MadeByDeck bool
}

// State looks the cluster up.
func (p *Provider) State(ctx context.Context) (State, error) {
	if p.Kind == "beiboot" {
		return State{}, errBeiboot
	}
	if p.driver == nil {
		return State{Exists: true, Running: true}, nil
	}
	s, err := p.driver.inspect(ctx)
	return State{s.exists, s.running && !s.halfMade, s.halfMade || s.record != nil && s.record.Made}, err
}

func (p *Provider) lock(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	name := p.Kind + "-" + p.Name
	if bare, ok := p.driver.(*bareDriver); ok {
		name += "-" + digest([]byte(bare.dir()))[:8] // each DECK_HOME has bare clusters of its own
	}
	return home.Lock(ctx, name, func() { p.options.Progress("waiting for another deck process that is changing cluster " + p.Name) })
}

// Up makes the cluster, or starts it if it is stopped, and selects its context. A failed creation leaves nothing.
func (p *Provider) Up(ctx context.Context) (*Cluster, error) {
	if p.driver == nil {
		return p.Connect(ctx)
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	s, err := p.driver.inspect(ctx)
	if err != nil {
		return nil, err
	}
	var r record
	if !s.exists || s.halfMade {
		r, err = p.create(ctx, s)
	} else {
		r, err = p.resume(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	if nodes, ok := p.driver.(nodeDriver); ok {
		if r.Images, err = p.loadImages(ctx, nodes, r.Images); err != nil {
			return nil, err
		}
	}
	if p.options.TTL > 0 && r.Made {
		r.Expires = time.Now().Add(p.options.TTL).UTC()
	} else if p.options.TTL > 0 {
		p.options.Warn(fmt.Sprintf("--ttl is ignored: deck didn't make cluster %s, so deck gc won't remove it.", p.Name))
	}
	if !r.equal(s.record) {
		if err := p.driver.save(ctx, r); err != nil {
			return nil, err
		}
	}
	return p.connect(ctx, true)
}

func (p *Provider) create(ctx context.Context, found status) (record, error) {
	if found.halfMade {
		p.options.Progress("removing what an interrupted run left of cluster " + p.Name)
	}
	if err := p.driver.remove(ctx); err != nil {
		return record{}, err
	}
	p.options.Progress(fmt.Sprintf("creating %s cluster %s", p.Kind, p.Name))
	r := record{
		FormatVersion: recordFormat, Made: true, Origin: p.options.Origin, Instance: p.options.Instance,
		Created: time.Now().UTC().Truncate(time.Second), Config: p.configDigest(),
	}
	if p.options.TTL > 0 {
		r.Expires = r.Created.Add(p.options.TTL)
	}
	var err error
	if r.MovedPorts, err = p.driver.create(ctx); err == nil {
		err = p.driver.save(ctx, r)
	}
	if err != nil {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
		defer cancel()
		return record{}, errors.Join(fmt.Errorf("can't create cluster %s: %w", p.Name, err), p.driver.remove(cleanup))
	}
	return r, nil
}

func (p *Provider) configDigest() string {
	if p.definition.ImageCache && p.Kind == "k3d" {
		return p.native.digest + "+imageCache"
	}
	return p.native.digest
}

func (p *Provider) resume(ctx context.Context, found status) (record, error) {
	r := record{FormatVersion: recordFormat}
	if found.record != nil {
		r = *found.record
	}
	if r.Made && r.Config != p.configDigest() {
		p.options.Warn(fmt.Sprintf("nativeConfig or imageCache has changed since cluster %s was made, and the cluster keeps its old settings. Pass --recreate to make it anew.", p.Name))
	}
	if k3d, ok := p.driver.(*k3dDriver); ok && p.definition.ImageCache {
		k3d.resumeCaches(ctx)
	}
	if found.running && !r.Starting {
		p.options.Progress(fmt.Sprintf("using %s cluster %s", p.Kind, p.Name))
		return r, nil
	}
	p.options.Progress(fmt.Sprintf("starting %s cluster %s", p.Kind, p.Name))
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	// A start ends with steps that can't be seen from outside, so one that was cut short is done again in full.
	r.Starting = true
	if err := errors.Join(p.driver.save(ctx, r), p.driver.stop(ctx)); err != nil {
		return record{}, err
	}
	if err := p.driver.start(ctx); err != nil {
		return record{}, fmt.Errorf("can't start cluster %s: %w", p.Name, err)
	}
	r.Starting = false
	return r, p.driver.save(ctx, r)
}

// Connect returns the cluster if it is running. It changes nothing.
func (p *Provider) Connect(ctx context.Context) (*Cluster, error) {
	if p.Kind == "beiboot" {
		return nil, errBeiboot
	}
	if p.driver == nil {
		return p.connectContext(ctx)
	}
	return p.connect(ctx, false)
}

func (p *Provider) connect(ctx context.Context, merge bool) (*Cluster, error) {
	s, err := p.driver.inspect(ctx)
	switch {
	case err != nil:
		return nil, err
	case !s.exists || s.halfMade:
		return nil, fmt.Errorf("the %s cluster %s doesn't exist. deck get makes it", p.Kind, p.Name)
	case !s.running:
		return nil, fmt.Errorf("the %s cluster %s is stopped. deck get starts it", p.Kind, p.Name)
	}
	kubeconfig, err := p.driver.kubeconfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("can't get the kubeconfig of cluster %s: %w", p.Name, err)
	}
	c := &Cluster{
		Name: p.Name, Context: kubeconfig.CurrentContext, Provider: p.Kind, Ports: append([]Port{}, s.ports...),
		NoPods: p.Kind == "bare", NoControllers: s.noControllers, HostPorts: map[int]int{},
	}
	for _, port := range p.native.ports {
		if port.protocol == "tcp" && p.Kind != p.definition.Provider {
			c.HostPorts[port.number] = 0
		}
	}
	if s.record != nil {
		c.Expires, c.Images = s.record.Expires, s.record.Images
		for declared, actual := range s.record.MovedPorts {
			c.HostPorts[declared] = actual
		}
	}
	if c.Config, err = clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig(); err != nil {
		return nil, err
	}
	if merge && !p.native.keepKubeconfig {
		if err := mergeKubeconfig(ctx, kubeconfig, !p.native.keepContext); err != nil {
			return nil, fmt.Errorf("the cluster is running, but its context can't be added to your kubeconfig: %w", err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	return c, awaitAPI(ctx, c.Config, func() error { return nil })
}

// awaitAPI waits until the API server is ready, or alive says why it never will be. There is nothing to watch before then.
func awaitAPI(ctx context.Context, config *rest.Config, alive func() error) error {
	var last error
	err := wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		if err := probe(ctx, config, "/readyz"); ctx.Err() == nil {
			last = err
		}
		return last == nil && ctx.Err() == nil, alive()
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the API server at %s didn't become ready: %w", config.Host, errors.Join(last, err))
	}
	return err
}

func probe(ctx context.Context, config *rest.Config, path string) error {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	address, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	// Long enough for a credential plugin to sign in.
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.JoinPath(path).String(), nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("it answers %s", response.Status)
}

// Stop stops the cluster, which keeps its data.
func (p *Provider) Stop(ctx context.Context) error {
	return p.change(ctx, "stop", func(ctx context.Context) error { return p.driver.stop(ctx) })
}

// Delete deletes the cluster and its context, or whatever is left of them.
func (p *Provider) Delete(ctx context.Context) error {
	return p.change(ctx, "delete", p.delete)
}

func (p *Provider) delete(ctx context.Context) error {
	if err := p.driver.remove(ctx); err != nil {
		return err
	}
	return dropContext(ctx, p.Kind+"-"+p.Name)
}

// DeleteIfExpired deletes a cluster that deck made and whose TTL is over. It looks under the cluster's lock, since
// another run may just have renewed the TTL.
func (p *Provider) DeleteIfExpired(ctx context.Context) (deleted bool, err error) {
	err = p.change(ctx, "delete", func(ctx context.Context) error {
		s, err := p.driver.inspect(ctx)
		if r := s.record; err != nil || r == nil || !r.Made || r.Expires.IsZero() || time.Now().Before(r.Expires) {
			return err
		}
		deleted = true
		return p.delete(ctx)
	})
	return deleted, err
}

func (p *Provider) change(ctx context.Context, verb string, do func(context.Context) error) error {
	if p.Kind == "beiboot" {
		return errBeiboot
	}
	if p.driver == nil {
		return fmt.Errorf("deck doesn't %s a cluster that it only connects to. deck remove takes the deck out of it", verb)
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if err := do(ctx); err != nil {
		return fmt.Errorf("can't %s cluster %s: %w", verb, p.Name, err)
	}
	return nil
}
