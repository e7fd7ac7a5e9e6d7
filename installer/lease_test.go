package installer

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/internal/testenv"
)

var (
	leaseRef = "lease/" + inventory.Name("d", "")
	// pausedDeck stands still between its two objects, until there is a ConfigMap called signal.
	pausedDeck = inline("a", "waitFor: cm/signal", configMap("early", "")) + inline("b", "", configMap("late", ""))
)

func TestARunStopsWhenAnotherOfItsProcessHasItsLease(t *testing.T) {
	w := parallelWorld(t)
	finish := w.start(pausedDeck)
	w.Await("configmap/early")
	w.Patch(leaseRef, `{"metadata": {"annotations": {"deck.getdeck.dev/run": "another"}}}`)
	_, err := finish()
	contains(t, err, "has lost its lock on the deck", "has taken it over")
	w.expect(leaseRef, "!configmap/late")
}

func TestALeaseThatAnEndedRunOfThisProcessLeftHoldsNothingUp(t *testing.T) {
	w := parallelWorld(t)
	finish := w.start(pausedDeck)
	w.Await("configmap/early")
	w.Patch(leaseRef, `{"metadata": {"annotations": {"deck.getdeck.dev/run": "one that was cancelled"}}}`)
	_, _ = finish()
	w.install(inline("a", "", configMap("early", "")))
	lacks(t, w.log(), "is working on this deck")
}

func TestARemoveStopsWhenItsLeaseIsLost(t *testing.T) {
	w := parallelWorld(t)
	w.install(helmSource + chartFiles(configMap("main", ""), hookJob("before", "pre-delete")))
	done := make(chan error)
	go func() { _, err := w.remove(); done <- err }()
	w.Await("job/before")
	w.Delete(leaseRef)
	contains(t, <-done, "has lost its lock on the deck")
	w.expect("configmap/main", "!"+leaseRef)
}

// A lease that stays behind holds the next run up for as long as its process lives, as that of deck dev does.
func TestARunGivesUpItsLease(t *testing.T) {
	for name, beforeDelete := range map[string]func(*world){
		"when its last renewal lands late": func(w *world) { w.Patch(leaseRef, `{"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}`) },
		"when the server is slow":          func(*world) { time.Sleep(1500 * time.Millisecond) },
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			var deletes atomic.Int32
			w.intercept(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
				isDelete := request.Method == http.MethodDelete && strings.Contains(request.URL.Path, "/leases")
				if isDelete {
					deletes.Add(1)
					beforeDelete(w)
				}
				return next.RoundTrip(request)
			})
			w.install(inline("a", "", configMap("a", "")))
			testenv.Equal(t, deletes.Load() > 0, true)
			w.expect("!" + leaseRef)
		})
	}
}

func TestARunThatEndsKeepsALeaseThatAnotherHasJustTaken(t *testing.T) {
	w := parallelWorld(t)
	w.intercept(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.Method == http.MethodDelete && strings.Contains(request.URL.Path, "/leases") {
			w.Patch(leaseRef, `{"spec": {"holderIdentity": "process 1 on elsewhere"}}`)
		}
		return next.RoundTrip(request)
	})
	w.install(inline("a", "", configMap("a", "")))
	testenv.Equal(t, w.Get(leaseRef, "{.spec.holderIdentity}"), "process 1 on elsewhere")
}

// startCutOff starts a run that has no watch on its lease, and can't reach that at all while cut is set.
func (w *world) startCutOff(cut *atomic.Bool) (finish func() (*Result, error)) {
	own := &world{Kube: w.Kube, t: w.t, cluster: w.cluster, deck: w.deck, options: w.options}
	own.intercept(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		switch {
		case !strings.Contains(request.URL.Path, "/leases"):
		case request.URL.Query().Has("watch"):
			return nil, errors.New("no watch")
		case cut.Load():
			return nil, &net.OpError{Op: "dial", Err: errors.New("no route")}
		}
		return next.RoundTrip(request)
	})
	finish = own.start(pausedDeck)
	w.Await("configmap/early")
	return finish
}

func TestARunThatCouldNotRenewItsLeaseWritesNothingMore(t *testing.T) {
	w := parallelWorld(t)
	var cut atomic.Bool
	finish := w.startCutOff(&cut)
	cut.Store(true)
	w.install(inline("a", "", configMap("signal", "")))
	cut.Store(false)
	_, err := finish()
	contains(t, err, "has lost its lock on the deck")
	w.expect("!configmap/late", "!"+leaseRef)
	contains(t, w.quickRemove().Deleted, w.expand("ConfigMap NS/signal"))
}

func TestARunNeverOverwritesAnothersInventory(t *testing.T) {
	w := parallelWorld(t)
	finish := w.startCutOff(&atomic.Bool{})
	w.Delete(leaseRef)
	w.install(inline("a", "", configMap("theirs", "")))
	w.Create(configMap("signal", ""))
	_, err := finish()
	contains(t, err, "has lost its lock on the deck")
	contains(t, hashes(w.inventory()), "/theirs")
}

func TestALabelOnTheInventoryStopsNoRun(t *testing.T) {
	w := parallelWorld(t)
	finish := w.start(pausedDeck)
	w.Await("configmap/early")
	w.Patch("secret/"+inventory.Name("d", ""), `{"metadata": {"labels": {"backed-up": "yes"}}}`)
	w.Create(configMap("signal", ""))
	w.succeeded(finish)
	testenv.Lacks(t, w.log(), "can't be updated")
}
