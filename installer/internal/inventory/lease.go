package inventory

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
)

const (
	// leaseLife is how long a holder on another machine may be silent before it counts as dead.
	leaseLife     = 20 * time.Second
	renewInterval = 5 * time.Second
)

// ErrBusy says that another run still holds the deck.
var ErrBusy = errors.New("another deck is working on this deck")

// machine tells this machine's process ids from those of another host, or of another container on this one.
func machine() string {
	host, _ := os.Hostname()
	space, _ := os.Readlink("/proc/self/ns/pid")
	return strings.TrimSpace(host + " " + space)
}

const holderFormat = "process %d on %s"

// isDead reports whether a holder is a process of this machine that has ended. There is then nothing to wait for.
func isDead(holder string) bool {
	number, where, _ := strings.Cut(strings.TrimPrefix(holder, "process "), " on ")
	id, err := strconv.Atoi(number)
	if err != nil || where != machine() {
		return false
	}
	process, err := os.FindProcess(id)
	if err != nil || runtime.GOOS == "windows" {
		return err != nil
	}
	// A killed process lingers as a zombie until its parent asks after it.
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id))
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone) || strings.Contains(string(stat), ") Z ")
}

// Lock takes a deck's lease, waiting for up to timeout, and holds it until unlock is called.
// It tells waiting who the holder is, once.
func Lock(ctx context.Context, config *rest.Config, namespace, name string, timeout time.Duration, waiting func(holder string)) (unlock func(), err error) {
	client, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	leases, me := client.Leases(namespace), fmt.Sprintf(holderFormat, os.Getpid(), machine())
	var lease *coordinationv1.Lease
	take := func(ctx context.Context, old *coordinationv1.Lease) error {
		next := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{Label: name}},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &me, LeaseDurationSeconds: new(int32(leaseLife.Seconds())), RenewTime: new(metav1.NowMicro())},
		}
		var err error
		if old == nil {
			next, err = leases.Create(ctx, next, metav1.CreateOptions{})
		} else {
			next.ResourceVersion = old.ResourceVersion
			next, err = leases.Update(ctx, next, metav1.UpdateOptions{})
		}
		if err == nil {
			lease = next
		}
		return err
	}
	// Silence is timed here, so that the holder's clock needn't be right. A holder's death is no event to watch for.
	holder, version, lastHeard := "", "", time.Now()
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
		old, err := leases.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			old = nil
		} else if err != nil {
			return false, err
		} else if held := old.Spec.HolderIdentity; held != nil && !isDead(*held) {
			if old.ResourceVersion != version {
				version = old.ResourceVersion
				lastHeard = time.Now()
			}
			if holder != *held {
				holder = *held
				waiting(describe(holder))
			}
			if time.Since(lastHeard) < leaseLife {
				return false, nil
			}
		}
		if err = take(ctx, old); apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
			return false, nil
		}
		return err == nil, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return nil, fmt.Errorf("%w: %s. Wait for it to end, or stop it", ErrBusy, describe(holder))
	} else if err != nil {
		return nil, err
	}

	renewing, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		wait.UntilWithContext(renewing, func(ctx context.Context) {
			if time.Since(lease.Spec.RenewTime.Time) > renewInterval/2 {
				_ = take(ctx, lease) // a renewal that fails is made up for by the next
			}
		}, renewInterval)
	}()
	return func() {
		stop()
		<-stopped
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		// A lease that stays behind names a dead process, and holds nobody up for long.
		if now, err := leases.Get(ctx, name, metav1.GetOptions{}); err == nil && now.Spec.HolderIdentity != nil && *now.Spec.HolderIdentity == me {
			_ = leases.Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &now.ResourceVersion}})
		}
	}, nil
}

func describe(holder string) string {
	holder, _, _ = strings.Cut(holder, " pid:")
	return holder
}
