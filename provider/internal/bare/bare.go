// Package bare runs a cluster as local processes: a control plane with no nodes.
package bare

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/provider/internal/driver"
)

// The programs of a bare cluster.
const (
	etcd        = "etcd"
	apiServer   = "kube-apiserver"
	controllers = "kube-controller-manager"
)

const (
	dataDir    = "etcd"
	recordFile = "record.json"
	// marker is a file that exists while deck makes or deletes the cluster.
	marker = "incomplete"
)

// Driver runs one bare cluster. Its folder holds all of its state.
type Driver struct{ spec driver.Spec }

var _ driver.Scoped = (*Driver)(nil)

// New returns the driver for a spec.
func New(spec driver.Spec) driver.Driver { return &Driver{spec} }

// List returns the names of the bare clusters in deck's home.
func List(context.Context) ([]string, error) { return names(), nil }

func names() []string {
	var found []string
	folders, _ := os.ReadDir(home.Path("bare"))
	for _, folder := range folders {
		found = append(found, folder.Name())
	}
	return found
}

// FindByServer returns the running cluster whose API server has the URL.
func FindByServer(ctx context.Context, url string) (driver.Status, bool) {
	for _, name := range names() {
		d := &Driver{driver.Spec{Name: name}}
		if address(d.ports().API) == url {
			s, err := d.Inspect(ctx)
			return s, err == nil && s.Running
		}
	}
	return driver.Status{}, false
}

// Scope is the cluster's folder, since each DECK_HOME has bare clusters of its own.
func (d *Driver) Scope() string { return d.dir() }

func (d *Driver) dir() string { return home.Path("bare", d.spec.Name) }

func (d *Driver) path(name string) string { return filepath.Join(d.dir(), name) }

func (d *Driver) has(name string) bool {
	_, err := os.Stat(d.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

func (d *Driver) process(program string) process {
	return process{pidFile: d.path(program + ".pid"), logFile: d.path(program + ".log")}
}

func (d *Driver) Inspect(context.Context) (driver.Status, error) {
	if _, err := os.Stat(d.dir()); errors.Is(err, fs.ErrNotExist) {
		return driver.Status{}, nil
	}
	s := driver.Status{Exists: true, NoControllers: !d.process(controllers).running()}
	// The controller manager is optional, so it is missed only if it was started.
	_, err := os.Stat(d.process(controllers).pidFile)
	controllersEnded := s.NoControllers && err == nil
	s.Running = d.process(etcd).running() && d.process(apiServer).running() && !controllersEnded

	data, err := os.ReadFile(d.path(recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		// With no datastore there is nothing to lose.
		s.HalfMade = d.has(marker) || !d.has(dataDir)
		return s, nil
	}
	if err != nil {
		return s, err
	}
	s.Record, err = driver.DecodeRecord(d.spec.Name, data)
	return s, err
}

func (d *Driver) Save(_ context.Context, r driver.Record) error {
	if err := home.WriteFile(d.path(recordFile), r.Encode(), 0o600); err != nil {
		return err
	}
	return os.RemoveAll(d.path(marker))
}

func (d *Driver) Create(ctx context.Context) (map[int]int, error) {
	if len(d.spec.Images) > 0 {
		d.spec.Warn("cluster.images is skipped: a bare cluster has no nodes.")
	}
	if err := home.WriteFile(d.path(marker), nil, 0o600); err != nil {
		return nil, err
	}
	if err := writeKeys(d.dir()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, driver.StartTimeout)
	defer cancel()
	return nil, d.Start(ctx)
}

func (d *Driver) Stop(ctx context.Context) error {
	// Only etcd has anything to save, and an API server lingers for a minute if asked nicely.
	return errors.Join(
		d.process(controllers).stop(ctx, false),
		d.process(apiServer).stop(ctx, false),
		d.process(etcd).stop(ctx, true),
	)
}

func (d *Driver) Remove(ctx context.Context) error {
	if err := d.Stop(ctx); err != nil {
		return err
	}
	if !d.has(".") {
		return nil
	}
	// In this order, a removal that is cut short leaves a cluster that counts as half made. A full disk mustn't stop it.
	_ = os.WriteFile(d.path(marker), nil, 0o600)
	return errors.Join(os.RemoveAll(d.path(recordFile)), os.RemoveAll(d.path(dataDir)), os.RemoveAll(d.dir()))
}

func (d *Driver) Kubeconfig(context.Context) (*clientcmdapi.Config, error) {
	var problems error
	read := func(name string) []byte {
		data, err := os.ReadFile(d.path(name))
		problems = errors.Join(problems, err)
		return data
	}
	name := "bare-" + d.spec.Name
	config := clientcmdapi.NewConfig()
	config.Clusters[name] = &clientcmdapi.Cluster{Server: address(d.ports().API), CertificateAuthorityData: read("ca.crt")}
	config.AuthInfos["admin@"+name] = &clientcmdapi.AuthInfo{ClientCertificateData: read("admin.crt"), ClientKeyData: read("admin.key")}
	config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: "admin@" + name}
	config.CurrentContext = name
	return config, problems
}
