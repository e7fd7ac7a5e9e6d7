package installer

import (
	"context"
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

// interceptOnce is intercept for the first request of one method to a lease. It returns whether that has been made.
func (w *world) interceptOnce(method string, between func(send func() (*http.Response, error)) (*http.Response, error)) *atomic.Bool {
	var seen atomic.Bool
	w.intercept(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		isWanted := request.Method == method && strings.Contains(request.URL.Path, "/leases")
		if !isWanted || seen.Swap(true) {
			return next.RoundTrip(request)
		}
		return between(func() (*http.Response, error) { return next.RoundTrip(request) })
	})
	return &seen
}

func serverError() (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody}, nil
}

// A lease that stays behind holds the next run up for 20 seconds if its process lives on, as that of deck dev does.
func TestARunGivesUpItsLease(t *testing.T) {
	type send = func() (*http.Response, error)
	for name, test := range map[string]struct {
		method  string
		between func(*world, send) (*http.Response, error)
	}{
		"when its last renewal lands late": {http.MethodDelete, func(w *world, send send) (*http.Response, error) {
			w.Patch(leaseRef, `{"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}`)
			return send()
		}},
		"when the server is slow": {http.MethodDelete, func(_ *world, send send) (*http.Response, error) {
			time.Sleep(1500 * time.Millisecond)
			return send()
		}},
		"when the server fails once": {http.MethodDelete, func(*world, send) (*http.Response, error) { return serverError() }},
		"when it was stored, but answered with an error": {http.MethodPost, func(_ *world, send send) (*http.Response, error) {
			response, err := send()
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			return serverError()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			seen := w.interceptOnce(test.method, func(send send) (*http.Response, error) { return test.between(w, send) })
			w.install(inline("a", "", configMap("a", "")))
			testenv.Equal(t, seen.Load(), true)
			w.expect("!" + leaseRef)
		})
	}
}

func TestAnInterruptedRunReturnsAndStillGivesUpItsLease(t *testing.T) {
	w := parallelWorld(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	returned := make(chan struct{})
	w.interceptOnce(http.MethodDelete, func(send func() (*http.Response, error)) (*http.Response, error) {
		interrupt()
		<-returned
		return send()
	})
	_, err := Install(ctx, w.cluster, w.plan(inline("a", "", configMap("a", ""))), w.options)
	close(returned)
	must(t, err)
	testenv.Eventually(t, "the lease has gone", func() bool { return !w.Has(leaseRef) })
}

func TestARunThatEndsKeepsALeaseThatAnotherHasJustTaken(t *testing.T) {
	w := parallelWorld(t)
	w.interceptOnce(http.MethodDelete, func(send func() (*http.Response, error)) (*http.Response, error) {
		w.Patch(leaseRef, `{"spec": {"holderIdentity": "process 1 on elsewhere"}}`)
		return send()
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
