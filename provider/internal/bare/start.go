package bare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/getdeck/deck/provider/internal/driver"
)

func (d *Driver) Start(ctx context.Context) error {
	for _, program := range []string{etcd, apiServer} {
		if findProgram(program) == "" {
			return fmt.Errorf("the bare provider needs %s, which isn't in $DECK_KUBE_BIN, $KUBEBUILDER_ASSETS or PATH. Install etcd and kube-apiserver, or pass --provider k3d", program)
		}
	}
	picker := &driver.PortPicker{}
	defer picker.Release()
	ports, err := d.choosePorts(picker)
	if err != nil {
		return err
	}
	kubeconfig, err := d.Kubeconfig(ctx)
	if err != nil {
		return err
	}
	config, err := clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig()
	if err != nil {
		return err
	}
	hasControllers := findProgram(controllers) != ""
	etcdErr := d.run(etcd, etcdArgs(ports))
	serverErr := d.run(apiServer, apiServerArgs(ports, hasControllers))
	if err := errors.Join(etcdErr, serverErr); err != nil {
		return err
	}
	err = driver.AwaitAPI(ctx, config, d.alive)
	if err != nil || !hasControllers {
		// An earlier run's pid file would make Inspect miss the controller manager.
		return errors.Join(err, os.RemoveAll(d.process(controllers).pidFile))
	}
	if err := clientcmd.WriteToFile(*kubeconfig, d.path("kubeconfig")); err != nil {
		return err
	}
	return d.run(controllers, controllersArgs)
}

func (d *Driver) run(program string, args []string) error {
	return d.process(program).start(findProgram(program), d.dir(), args)
}

// findProgram returns the path of one of the control plane's programs, or "".
func findProgram(name string) string {
	for _, variable := range []string{"DECK_KUBE_BIN", "KUBEBUILDER_ASSETS"} {
		dir := os.Getenv(variable)
		if dir == "" {
			continue
		}
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		if _, err := exec.LookPath(path); err == nil {
			return path
		}
	}
	path, _ := exec.LookPath(name)
	return path
}

// alive says which process has ended, with the last line of its log.
func (d *Driver) alive() error {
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
func etcdArgs(ports portSet) []string {
	client, peer := address(ports.Etcd), address(ports.EtcdPeer)
	return []string{
		"--data-dir=" + dataDir, "--name=bare", "--listen-client-urls=" + client, "--advertise-client-urls=" + client,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=bare=" + peer,
		"--client-cert-auth", "--trusted-ca-file=etcd-ca.crt", "--cert-file=etcd.crt", "--key-file=etcd.key",
		"--peer-client-cert-auth", "--peer-trusted-ca-file=etcd-ca.crt", "--peer-cert-file=etcd.crt", "--peer-key-file=etcd.key",
	}
}

func apiServerArgs(ports portSet, hasControllers bool) []string {
	args := []string{
		"--bind-address=" + driver.Loopback, "--secure-port=" + strconv.Itoa(ports.API),
		// Without these two, the server exits on a machine that has no default route.
		"--advertise-address=" + driver.Loopback, "--endpoint-reconciler-type=none",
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

var controllersArgs = []string{
	"--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400",
	"--root-ca-file=ca.crt", "--service-account-private-key-file=accounts.key",
}
