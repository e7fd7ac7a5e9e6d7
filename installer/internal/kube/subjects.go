package kube

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/getdeck/deck/installer/internal/object"
)

// raceBackoff spreads dozens of writers of one object, of whom one gets through at a time.
var raceBackoff = wait.Backoff{Duration: 20 * time.Millisecond, Factor: 1.1, Jitter: 3, Steps: 40}

// RetryOnRace repeats a read and a write for as long as another writer comes between the two.
func RetryOnRace(ctx context.Context, attempt func() error) error {
	isRace := func(err error) bool {
		return ctx.Err() == nil && (apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err))
	}
	return retry.OnError(raceBackoff, isRace, attempt)
}

// EditSubjects patches a binding, unless it has changed since it was read as live. It gets all that the write has,
// and keeps each of its other subjects unless drop is true of that one's name.
func (c *Client) EditSubjects(ctx context.Context, w Write, live *object.Object, drop func(subject string) bool) (*Meta, error) {
	namespace := live.GetNamespace()
	wanted := object.SubjectNames(w.Object, namespace)
	subjects := slices.DeleteFunc(object.Maps(live.Object, "subjects"), func(subject map[string]any) bool {
		name := object.SubjectName(subject, namespace)
		return !slices.Contains(wanted, name) && drop(name)
	})
	present := object.SubjectNames(live, namespace)
	for i, subject := range object.Maps(w.Object.Object, "subjects") {
		if !slices.Contains(present, wanted[i]) {
			subjects = append(subjects, subject)
		}
	}
	edited := w.Object.DeepCopy()
	edited.SetResourceVersion(live.GetResourceVersion())
	edited.Object["subjects"] = subjects
	body, err := json.Marshal(edited.Object)
	if err != nil {
		return nil, err
	}
	return c.Patch(ctx, w, types.MergePatchType, body)
}
