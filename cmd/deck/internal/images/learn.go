package images

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/pods"
	"github.com/getdeck/deck/internal/workspace"
)

// learnTimeout is short, since none of these commands needs a cluster.
const learnTimeout = 5 * time.Second

// learn adds the images of the deck's pods. If it has none to look at, it adds those that a lock or a bundle has from
// an earlier look.
func (l *list) learn(ctx context.Context) {
	running, err := l.runningPods(ctx)
	if err != nil {
		l.Debug(fmt.Sprintf("no image is learnt from the cluster: %v", err))
	}
	for _, pod := range slices.DeleteFunc(slices.Clone(running), l.isOutdated) {
		for _, container := range pod.Containers() {
			l.learnFrom(container)
		}
	}
	for _, ref := range l.learntEarlier(len(running) > 0) {
		if l.find(ref) == nil {
			l.add(imageuse.Use{Ref: ref, Place: imageuse.Learnt})
		}
	}
}

func (l *list) learntEarlier(hasLooked bool) (refs []string) {
	for _, locked := range l.LockedImages() {
		if !hasLooked && slices.Contains(locked.SeenIn, l.Target.Name) {
			refs = append(refs, locked.Image)
		}
	}
	return append(refs, l.Carried().Names()...)
}

func (l *list) learnFrom(container pods.Container) {
	ref := l.asWritten(container.Image())
	if imagename.Full(ref) == "" {
		return
	}
	image := l.find(ref)
	if image == nil {
		isNeverPulled := func(c corev1.Container) bool { return c.Image == ref && c.ImagePullPolicy == corev1.PullNever }
		spec := container.Pod.Spec
		image = l.add(imageuse.Use{
			Ref: ref, Source: container.Pod.Source, Place: imageuse.Learnt,
			NeverPulled: slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), isNeverPulled),
		})
	}
	// An image that was imported has an ID of another form, which no registry knows.
	if id := container.Status.ImageID; imagename.Of(id) == imagename.Of(ref) {
		image.running = imagename.Digest(id)
	}
}

// asWritten takes back the digest that deck has added for a pin, be it a pin of an earlier lock.
func (l *list) asWritten(ref string) string {
	tagged, _, _ := strings.Cut(ref, "@")
	if l.find(ref) == nil && l.find(tagged) != nil {
		return tagged
	}
	return ref
}

// isOutdated reports whether a pod lacks an image that the deck now gives its workload. What else it runs may be as old.
func (l *list) isOutdated(pod pods.Pod) bool {
	workload := fmt.Sprintf("%s %s/%s", pod.Kind, pod.Namespace, pod.Workload)
	return slices.ContainsFunc(l.images, func(image *Image) bool {
		isNamed := slices.ContainsFunc(image.uses, func(use imageuse.Use) bool { return use.Pod != nil && use.Object == workload })
		isRun := func(container pods.Container) bool { return l.find(l.asWritten(container.Image())) == image }
		return isNamed && !slices.ContainsFunc(pod.Containers(), isRun)
	})
}

// runningPods returns those that the deck's objects own, at any depth.
func (f Finder) runningPods(ctx context.Context) ([]pods.Pod, error) {
	if f.Offline && f.ByContext() {
		return nil, errors.New("--offline forbids asking it")
	}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithTimeout(logr.NewContext(ctx, logr.Discard()), learnTimeout)
	defer cancel()
	cluster, err := f.Provider.Connect(ctx)
	if err != nil || cluster.NoPods {
		return nil, err
	}
	connected, err := pods.Connect(cluster.Config)
	if err != nil {
		return nil, err
	}
	objects, err := f.installed(ctx, workspace.ForInstaller(cluster))
	if err != nil {
		return nil, err
	}
	tracker := connected.NewTracker(f.Warn)
	tracker.SetObjects(workspace.ForTracker(objects))
	background.Go(func() { tracker.Run(ctx) })
	for {
		view := tracker.View()
		if view.Known {
			return view.Pods, nil
		}
		select {
		case <-view.Changed:
		case <-ctx.Done():
			f.Warn("the cluster's pods weren't listed in time, so the images that only an operator knows may be missing.")
			return nil, ctx.Err()
		}
	}
}

func (f Finder) installed(ctx context.Context, cluster installer.Cluster) (objects []installer.Installed, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err = installer.Watch(ctx, cluster, f.Target, func(first []installer.Installed) {
		objects = first
		stop()
	})
	if len(objects) > 0 {
		return objects, nil
	} else if errors.Is(err, context.Canceled) {
		return nil, installer.ErrNotInstalled
	}
	return nil, err
}
