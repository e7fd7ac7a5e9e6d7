package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/getdeck/deck/internal/home"
)

// The programs of a bare cluster.
const (
	etcd        = "etcd"
	apiServer   = "kube-apiserver"
	controllers = "kube-controller-manager"
)

// bareDriver runs a control plane as local processes. Its folder holds all of its state.
type bareDriver struct{ *Provider }

// barePorts is where the processes listen, kept so that the kubeconfig holds across restarts.
type barePorts struct {
	FormatVersion int `json:"formatVersion"`
	API           int `json:"api"`
	Etcd          int `json:"etcd"`
	EtcdPeer      int `json:"etcdPeer"`
}

func (d *bareDriver) dir() string             { return home.Path("bare", d.Name) }
func (d *bareDriver) path(name string) string { return filepath.Join(d.dir(), name) }

func (d *bareDriver) process(program string) process {
	return process{pidFile: d.path(program + ".pid"), logFile: d.path(program + ".log")}
}

func (d *bareDriver) ports() (ports barePorts) {
	if data, err := os.ReadFile(d.path("ports.json")); err == nil {
		_ = json.Unmarshal(data, &ports) // start picks anew what it can't read
	}
	return ports
}

func address(port int) string { return "https://" + loopback + ":" + strconv.Itoa(port) }

// bareAt finds the bare cluster whose API server is at host.
func bareAt(ctx context.Context, host string) (status, bool) {
	folders, _ := os.ReadDir(home.Path("bare"))
	for _, folder := range folders {
		if d := (&bareDriver{&Provider{Name: folder.Name()}}); address(d.ports().API) == host {
			s, err := d.inspect(ctx)
			return s, err == nil && s.running
		}
	}
	return status{}, false
}

func (d *bareDriver) inspect(context.Context) (s status, err error) {
	if _, err := os.Stat(d.dir()); errors.Is(err, fs.ErrNotExist) {
		return status{}, nil
	}
	s.exists, s.noControllers = true, !d.process(controllers).running()
	_, neverRan := os.Stat(d.process(controllers).pidFile)
	s.running = d.process(etcd).running() && d.process(apiServer).running() && (!s.noControllers || neverRan != nil)
	data, err := os.ReadFile(d.path("record.json"))
	if s.halfMade = errors.Is(err, fs.ErrNotExist); s.halfMade {
		return s, nil
	} else if err != nil {
		return s, err
	}
	s.record, err = decodeRecord(d.Name, data)
	return s, err
}

func (d *bareDriver) save(_ context.Context, r record) error {
	return home.WriteFile(d.path("record.json"), r.encode(), 0o600)
}

// findProgram returns the path of one of the control plane's programs, or "".
func findProgram(name string) string {
	for _, variable := range []string{"DECK_KUBE_BIN", "KUBEBUILDER_ASSETS"} {
		if dir := os.Getenv(variable); dir != "" {
			if path, err := filepath.Abs(filepath.Join(dir, name)); err == nil {
				if _, err := exec.LookPath(path); err == nil {
					return path
				}
			}
		}
	}
	path, _ := exec.LookPath(name)
	return path
}

func (d *bareDriver) create(ctx context.Context) (map[int]int, error) {
	if len(d.definition.Images) > 0 {
		d.options.Warn("cluster.images is skipped: a bare cluster has no nodes.")
	}
	if err := writeKeys(d.dir()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return nil, d.start(ctx)
}

func (d *bareDriver) start(ctx context.Context) error {
	for _, program := range []string{etcd, apiServer} {
		if findProgram(program) == "" {
			return fmt.Errorf("the bare provider needs %s, which isn't in $DECK_KUBE_BIN, $KUBEBUILDER_ASSETS or PATH. Install etcd and kube-apiserver, or pass --provider k3d", program)
		}
	}
	picker, ports := &portPicker{}, d.ports()
	defer picker.release()
	for _, port := range []*int{&ports.API, &ports.Etcd, &ports.EtcdPeer} {
		if *port == 0 || (hostPort{loopback, *port, "tcp"}).taken() {
			var err error
			if *port, err = picker.pick(); err != nil {
				return err
			}
		}
	}
	ports.FormatVersion = recordFormat
	encoded, _ := json.Marshal(ports)
	if err := home.WriteFile(d.path("ports.json"), encoded, 0o600); err != nil {
		return err
	}
	kubeconfig, err := d.kubeconfig(ctx)
	if err != nil {
		return err
	}
	config, err := clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig()
	if err != nil {
		return err
	}
	run := func(program string, args []string) error {
		return d.process(program).start(findProgram(program), d.dir(), args)
	}
	hasControllers := findProgram(controllers) != ""
	if err := errors.Join(run(etcd, etcdArgs(ports)), run(apiServer, apiServerArgs(ports, hasControllers))); err != nil {
		return err
	}
	if err := awaitAPI(ctx, config, d.alive); err != nil || !hasControllers {
		return errors.Join(err, os.RemoveAll(d.process(controllers).pidFile))
	}
	if err := clientcmd.WriteToFile(*kubeconfig, d.path("kubeconfig")); err != nil {
		return err
	}
	return run(controllers, []string{
		"--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400",
		"--root-ca-file=ca.crt", "--service-account-private-key-file=accounts.key",
	})
}

// alive says which process has ended, with its last words.
func (d *bareDriver) alive() error {
	for _, program := range []string{etcd, apiServer} {
		if process := d.process(program); !process.running() {
			log, _ := os.ReadFile(process.logFile)
			lines := strings.Split(strings.TrimSpace(string(log)), "\n")
			return fmt.Errorf("%s exited: %s", program, lines[len(lines)-1])
		}
	}
	return nil
}

// etcdArgs demands client certificates from a CA of etcd's own, since every local user can reach loopback.
func etcdArgs(ports barePorts) []string {
	client, peer := address(ports.Etcd), address(ports.EtcdPeer)
	return []string{
		"--data-dir=etcd", "--name=bare", "--listen-client-urls=" + client, "--advertise-client-urls=" + client,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=bare=" + peer,
		"--client-cert-auth", "--trusted-ca-file=etcd-ca.crt", "--cert-file=etcd.crt", "--key-file=etcd.key",
		"--peer-client-cert-auth", "--peer-trusted-ca-file=etcd-ca.crt", "--peer-cert-file=etcd.crt", "--peer-key-file=etcd.key",
	}
}

func apiServerArgs(ports barePorts, hasControllers bool) []string {
	args := []string{
		"--bind-address=" + loopback, "--secure-port=" + strconv.Itoa(ports.API),
		// Without these two, the server exits on a machine that has no default route.
		"--advertise-address=" + loopback, "--endpoint-reconciler-type=none",
		"--etcd-servers=" + address(ports.Etcd), "--etcd-cafile=etcd-ca.crt", "--etcd-certfile=etcd.crt", "--etcd-keyfile=etcd.key",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt",
		"--authorization-mode=RBAC", "--allow-privileged", "--service-cluster-ip-range=10.43.0.0/16",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
	}
	if !hasControllers {
		// Nothing would make the default account, or take these finalizers off.
		args = append(args, "--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection")
	}
	return args
}

func (d *bareDriver) stop(ctx context.Context) error {
	// Only etcd has anything to save, and an API server lingers for a minute if asked nicely.
	return errors.Join(d.process(controllers).stop(ctx, false), d.process(apiServer).stop(ctx, false), d.process(etcd).stop(ctx, true))
}

func (d *bareDriver) remove(ctx context.Context) error {
	if err := d.stop(ctx); err != nil {
		return err
	}
	// The record goes first, so that a removal that is cut short leaves a cluster that counts as half made.
	return errors.Join(os.RemoveAll(d.path("record.json")), os.RemoveAll(d.dir()))
}

func (d *bareDriver) kubeconfig(context.Context) (*clientcmdapi.Config, error) {
	var problems error
	read := func(name string) []byte {
		data, err := os.ReadFile(d.path(name))
		problems = errors.Join(problems, err)
		return data
	}
	name, config := "bare-"+d.Name, clientcmdapi.NewConfig()
	config.Clusters[name] = &clientcmdapi.Cluster{Server: address(d.ports().API), CertificateAuthorityData: read("ca.crt")}
	config.AuthInfos["admin@"+name] = &clientcmdapi.AuthInfo{ClientCertificateData: read("admin.crt"), ClientKeyData: read("admin.key")}
	config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: "admin@" + name}
	config.CurrentContext = name
	return config, problems
}
