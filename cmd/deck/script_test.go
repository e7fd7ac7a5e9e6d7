package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/jsonpath"

	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/provider"
)

var must, contains, lacks = testenv.Must, testenv.Contains, testenv.Lacks

// shared is a bare cluster for the tests that don't make their own. Its context is in this process's kubeconfig.
var (
	sharedProvider *provider.Provider
	shared         = sync.OnceValues(func() (cluster *provider.Cluster, err error) {
		sharedProvider, cluster, err = testenv.Bare("shared")
		return cluster, err
	})
)

type isolated struct{ *testing.M }

func (m isolated) Run() int {
	return testenv.Isolate(func() int {
		defer func() {
			if sharedProvider != nil {
				_ = sharedProvider.Delete(context.Background())
			}
		}()
		return m.M.Run()
	})
}

func TestMain(m *testing.M) { testscript.Main(isolated{m}, map[string]func(){"deck": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			examples, err := filepath.Abs("../../examples")
			env.Setenv("EXAMPLES", examples)
			env.Setenv("HOME", filepath.Join(env.WorkDir, ".home"))
			env.Setenv("DOCKER_HOST", "unix://"+filepath.Join(env.WorkDir, "no-docker.sock"))
			// Locks on ports are shared through the temporary folder.
			for name, value := range map[string]string{"TMPDIR": os.TempDir(), "DECK_KUBE_BIN": os.Getenv("DECK_KUBE_BIN"), "KUBEBUILDER_ASSETS": os.Getenv("KUBEBUILDER_ASSETS")} {
				env.Setenv(name, value)
			}
			env.Values["t"] = env.T()
			env.Defer(func() { removeBareClusters(filepath.Join(env.WorkDir, ".home")) })
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": statusCommand, "kube": kubeCommand, "json": jsonCommand, "serve": serveCommand, "shared": sharedCommand, "listen": listenCommand,
			"registry": registryCommand, "damage": damageCommand, "expand": expandCommand, "impersonate": impersonateCommand,
		},
	})
}

func removeBareClusters(home string) {
	folders, _ := os.ReadDir(filepath.Join(home, ".deck", "bare"))
	for _, folder := range folders {
		file := filepath.Join(home, "cleanup.yaml")
		_ = os.WriteFile(file, []byte("{cluster: {provider: bare, name: "+folder.Name()+"}, decks: [{name: d}]}"), 0o600)
		command := exec.Command("deck", "remove", "--cluster", "-y", file)
		command.Env = []string{"HOME=" + home}
		_ = command.Run()
	}
}

// fatal turns a helper's failure into the script's.
type fatal struct {
	testing.TB
	script *testscript.TestScript
}

func (f fatal) Fatal(args ...any)                 { f.script.Fatalf("%s", fmt.Sprint(args...)) }
func (f fatal) Fatalf(format string, args ...any) { f.script.Fatalf(format, args...) }

func tb(ts *testscript.TestScript) testing.TB { return fatal{ts.Value("t").(testing.TB), ts} }

// status N COMMAND... runs a command that must exit with N.
func statusCommand(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
		got = exit.ExitCode()
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("the exit status is %d", got)
	}
}

// kube NAMESPACE TYPE/NAME [JSONPATH WANT] checks that an object of the current context exists, and has a value.
func kubeCommand(ts *testscript.TestScript, negated bool, args []string) {
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(ts.Getenv("HOME"), ".kube", "config"))
	ts.Check(err)
	kube := testenv.NewKube(tb(ts), config, args[0])
	if kube.Has(args[1]) == negated {
		ts.Fatalf("%s exists: %v", args[1], negated)
	}
	if len(args) > 2 && kube.Get(args[1], args[2]) != args[3] {
		ts.Fatalf("got %q", kube.Get(args[1], args[2]))
	}
}

// json JSONPATH WANT checks that stdout is one JSON document, with a value.
func jsonCommand(ts *testscript.TestScript, _ bool, args []string) {
	var document any
	var got strings.Builder
	path := jsonpath.New("")
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &document))
	ts.Check(errors.Join(path.Parse(args[0]), path.Execute(&got, document)))
	if got.String() != args[1] {
		ts.Fatalf("got %q", got.String())
	}
}

// serve FOLDER serves a copy of a folder at $URL, also as the git repository $URL/repo.git. serve stop ends that.
func serveCommand(ts *testscript.TestScript, _ bool, args []string) {
	if args[0] == "stop" {
		server, _ := servers.Load(ts)
		server.(*testenv.Server).Close()
		return
	}
	server := testenv.Serve(tb(ts), "")
	for _, dir := range []string{server.Dir, filepath.Join(server.Dir, "repo.git")} {
		ts.Check(os.CopyFS(dir, os.DirFS(ts.MkAbs(args[0]))))
	}
	server.Commit(tb(ts), "repo.git", "")
	servers.Store(ts, server)
	ts.Setenv("URL", server.URL)
}

var servers sync.Map

// shared makes the shared cluster the current context.
func sharedCommand(ts *testscript.TestScript, _ bool, _ []string) {
	_, err := shared()
	ts.Check(err)
	dir := filepath.Join(ts.Getenv("HOME"), ".kube")
	ts.Check(os.MkdirAll(dir, 0o700))
	ts.Check(os.WriteFile(filepath.Join(dir, "config"), []byte(ts.ReadFile(os.Getenv("KUBECONFIG"))), 0o600))
}

// impersonate USER adds a context of that name, in which the current cluster is used with that user's rights.
func impersonateCommand(ts *testscript.TestScript, _ bool, args []string) {
	path, name := filepath.Join(ts.Getenv("HOME"), ".kube", "config"), args[0]
	config, err := clientcmd.LoadFromFile(path)
	ts.Check(err)
	limited := config.Contexts[config.CurrentContext].DeepCopy()
	config.AuthInfos[name] = config.AuthInfos[limited.AuthInfo].DeepCopy()
	config.AuthInfos[name].Impersonate = name
	limited.AuthInfo = name
	config.Contexts[name] = limited
	ts.Check(clientcmd.WriteToFile(*config, path))
}

// listen SOCKET accepts connections there and never answers, as a Docker that hangs does.
func listenCommand(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("unix", ts.MkAbs(args[0]))
	ts.Check(err)
	ts.Defer(func() { _ = listener.Close() })
}
