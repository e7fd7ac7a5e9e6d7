package provider

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/getdeck/deck/provider/internal/driver"
)

// bareProvider returns a provider whose cluster is deleted when the test ends.
func bareProvider(t *testing.T, name string, options Options) *Provider {
	t.Helper()
	p := fromBlock(t, "{provider: bare, name: "+name+"}", options)
	t.Cleanup(func() { must(t, p.Delete(context.Background())) })
	return p
}

func wantOwn(t *testing.T, p *Provider, want bool, when string) {
	t.Helper()
	status, err := p.driver().Inspect(t.Context())
	must(t, err)
	if p.isOwn(status) != want {
		t.Errorf("%s, isOwn is %t", when, !want)
	}
}

func TestLeaveKubeconfigMakesNoneForClustersThatComeUpAtOnce(t *testing.T) {
	kubeconfig := isolate(t)
	t.Run("clusters", func(t *testing.T) {
		for _, name := range []string{"one", "two"} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				cluster, err := bareProvider(t, name, Options{LeaveKubeconfig: true}).Up(t.Context())
				must(t, err)
				must(t, driver.Probe(t.Context(), cluster.Config, "/api/v1/secrets"))
			})
		}
	})
	if _, err := os.Stat(kubeconfig); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the kubeconfig was made: %v", err)
	}
}

func TestLeaveKubeconfigKeepsAContextOfTheSameName(t *testing.T) {
	kubeconfig := isolate(t)
	const mine = "# mine\napiVersion: v1\nkind: Config\ncurrent-context: production\ncontexts: [{name: bare-c, context: {cluster: old}}]\n"
	must(t, os.WriteFile(kubeconfig, []byte(mine), 0o600))
	p := bareProvider(t, "c", Options{LeaveKubeconfig: true})
	_, err := p.Up(t.Context())
	must(t, err)
	must(t, p.Delete(t.Context()))
	if got, _ := os.ReadFile(kubeconfig); string(got) != mine {
		t.Errorf("got %s", got)
	}
}

func TestOnlyItsMakerOwnsAClusterAndOnlyWhileItLasts(t *testing.T) {
	isolate(t)
	maker := bareProvider(t, "c", Options{})
	other := bareProvider(t, "c", Options{})
	up := func(p *Provider) {
		t.Helper()
		_, err := p.Up(t.Context())
		must(t, err)
	}
	wantOwn(t, maker, false, "before Up")
	up(maker)
	wantOwn(t, maker, true, "after Up")
	up(maker)
	wantOwn(t, maker, true, "after a second Up")
	up(other)
	wantOwn(t, other, false, "having reused a cluster")
	must(t, maker.Stop(t.Context()))
	wantOwn(t, maker, true, "after Stop")
	must(t, other.Delete(t.Context()))
	wantOwn(t, maker, false, "after another's Delete")

	// A stale deletion that arrives while another makes the cluster anew waits, and then finds it isn't its own.
	var stale sync.WaitGroup
	other.options.Progress = func(string) {
		stale.Go(func() {
			if deleted, err := maker.DeleteIfCreated(t.Context()); deleted || err != nil {
				t.Errorf("got %t, %v", deleted, err)
			}
		})
	}
	up(other)
	stale.Wait()
	wantOwn(t, maker, false, "after another has made the cluster anew")
	must(t, other.Delete(t.Context()))
	wantOwn(t, other, false, "after Delete")
}

func TestAClusterIsOwnedIfUpFailsAfterTheCreation(t *testing.T) {
	kubeconfig := isolate(t)
	must(t, os.WriteFile(kubeconfig, []byte("{"), 0o600))
	p := bareProvider(t, "c", Options{})
	_, err := p.Up(t.Context())
	must(t, os.Remove(kubeconfig))
	if !strings.Contains(fmt.Sprint(err), "can't be added to your kubeconfig") {
		t.Fatalf("got %v", err)
	}
	wantOwn(t, p, true, "after the failure")
}

func TestAFailedCreationLeavesNothing(t *testing.T) {
	isolate(t)
	for _, variable := range []string{"DECK_KUBE_BIN", "KUBEBUILDER_ASSETS", "PATH"} {
		t.Setenv(variable, "")
	}
	p := bareProvider(t, "c", Options{})
	if _, err := p.Up(t.Context()); !strings.Contains(fmt.Sprint(err), "needs etcd") {
		t.Fatalf("got %v", err)
	}
	wantOwn(t, p, false, "after the failure")
	state, err := p.State(t.Context())
	must(t, err)
	if state.Exists {
		t.Error("the cluster exists")
	}
}
