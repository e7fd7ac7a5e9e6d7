package apply

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

// A write that changes the data of a ConfigMap or Secret also stamps it with the time, and each workload carries the
// stamps of what it reads. Both are in the cluster, so a run that is killed between the two, or that leaves the workload
// out, is made up for by the next. Config that has never changed has no stamp, and its readers no annotation.
const stampLayout = "2006-01-02T15:04:05.000000Z"

// stampOf returns the stamp that some config has now, or "".
func (w *Writer) stampOf(ctx context.Context, key object.Key) (string, error) {
	if stamp, written := w.stamps.Load(key); written {
		return stamp.(string), nil
	}
	live, err := w.Existing.Lookup(ctx, key)
	if live == nil && errors.Is(err, kube.ErrUnknown) {
		return "", nil
	} else if live == nil {
		return "", err
	}
	return live.Annotations[object.StampAnnotation], nil
}

func isStamped(o *object.Object) bool {
	annotations := object.Map(o.Object, "metadata", "annotations")
	return annotations[object.StampAnnotation] != nil || annotations[object.ConfigAnnotation] != nil
}

// withStamps returns an object with the stamps that are in the cluster now: its own, or those of the config that it reads.
func (w *Writer) withStamps(ctx context.Context, t Task, o *object.Object, live *kube.Meta) (*object.Object, error) {
	switch kind := t.Node.GroupKind; {
	case kind == object.ConfigMap || kind == object.Secret:
		stamp, err := w.stampOf(ctx, t.Node.Key)
		return annotated(o, object.StampAnnotation, stamp), err
	case object.TemplateFields(o) == nil:
		return o, nil
	}
	var carried string
	if live != nil {
		carried = live.Annotations[object.ConfigAnnotation]
	}
	// Restarting a Job or a Pod means deleting it.
	mayRestart := !object.RunsToCompletion(t.Node.GroupKind) || !w.Ledger.Get(t.Node.Key).Found
	if mayRestart {
		var err error
		carried, err = w.updateStamps(ctx, carried, t.Node.Reads)
		if err != nil {
			return nil, err
		}
	}
	if carried == "" {
		return o, nil
	}
	// The copy on the workload itself is what a list of metadata shows.
	o = annotated(o.DeepCopy(), object.ConfigAnnotation, carried)
	annotateTemplate(o, object.ConfigAnnotation, carried)
	return o, nil
}

// updateStamps returns a workload's list of stamps, such as "ConfigMap/a=STAMP,Secret/b=STAMP", with the present ones.
// None is ever dropped, since that would restart the workload too.
func (w *Writer) updateStamps(ctx context.Context, carried string, reads []object.Key) (string, error) {
	pairs := strings.FieldsFunc(carried, func(r rune) bool { return r == ',' })
	for _, key := range reads {
		stamp, err := w.stampOf(ctx, key)
		if err != nil {
			return "", err
		}
		if prefix := key.Kind + "/" + key.Name + "="; stamp != "" {
			pairs = slices.DeleteFunc(pairs, func(pair string) bool { return strings.HasPrefix(pair, prefix) })
			pairs = append(pairs, prefix+stamp)
		}
	}
	slices.Sort(pairs)
	return strings.Join(pairs, ","), nil
}

// RememberConfig reads the config that the run may overwrite or delete before it writes its final data: a hook, and
// what several sources have. It must be called before any write.
func (w *Writer) RememberConfig(ctx context.Context, nodes []*plan.Node) {
	w.configBefore = map[object.Key]*object.Object{}
	for _, n := range nodes {
		if len(n.ReadBy) == 0 || !n.Shared && !n.Phase.IsHook() {
			continue
		}
		// After any other error, the write looks for itself.
		if live, err := w.Client.Get(ctx, n.Key); err == nil || apierrors.IsNotFound(err) {
			w.configBefore[n.Key] = live
		}
	}
}

// restamp gives config a new stamp if its write is going to change what a workload has already read.
func (w *Writer) restamp(ctx context.Context, t Task, o *object.Object) (_ *object.Object, restamped bool, err error) {
	live, remembered := w.configBefore[t.Node.Key]
	if !remembered {
		live, err = w.Client.Get(ctx, t.Node.Key)
	}
	switch {
	case apierrors.IsNotFound(err), remembered && live == nil:
		restamped = slices.ContainsFunc(t.Node.ReadBy, func(reader object.Key) bool {
			meta, _ := w.Existing.Lookup(ctx, reader)
			return meta != nil
		})
	case apierrors.IsForbidden(err):
	case err != nil:
		return nil, false, err
	case w.changesData(t, live, o):
		restamped = true
	default:
		// An earlier try may have got through, and only its answer been lost.
		return annotated(o, object.StampAnnotation, live.GetAnnotations()[object.StampAnnotation]), false, nil
	}
	if restamped {
		o = annotated(o, object.StampAnnotation, time.Now().UTC().Format(stampLayout))
	}
	return o, restamped, nil
}

// noteRestart tells of a workload whose write has given it newer stamps.
func (w *Writer) noteRestart(o *object.Object, before, after *kube.Meta) {
	switch key := object.KeyOf(o); {
	case before == nil || before.Annotations[object.ConfigAnnotation] == after.Annotations[object.ConfigAnnotation]:
	case object.HoldsRollout(o):
		w.Info(fmt.Sprintf("config that %s reads has changed, but it is paused or updates on delete, so its pods run on", key))
	default:
		w.Info(fmt.Sprintf("config that %s reads has changed, so it starts again", key))
	}
}

// changesData reports whether writing wanted sets or removes a value of live. Keys that others have added stay.
func (w *Writer) changesData(t Task, live, wanted *object.Object) bool {
	if t.Node.Phase == plan.Plain {
		if m := w.manifestWrite(t.Node, wanted, kube.MetaOf(live)); !m.legacy {
			after, err := m.result(live)
			return err == nil && !maps.EqualFunc(dataOf(live), dataOf(after), bytes.Equal)
		}
	}
	have, want := dataOf(live), dataOf(wanted)
	for key, value := range want {
		// A null is stored as an empty value or not at all, depending on the kind of write.
		raw, listed := object.Map(wanted.Object, "data")[key]
		isNull := listed && raw == nil
		if old, present := have[key]; !present && !isNull || !bytes.Equal(old, value) {
			return true
		}
	}
	return slices.ContainsFunc(keysOf(t.Previous), func(key string) bool {
		_, present := have[key]
		_, stays := want[key]
		return present && !stays
	})
}

func dataOf(o *object.Object) map[string][]byte {
	var text map[string]string
	data := map[string][]byte{}
	if object.KeyOf(o).GroupKind == object.Secret {
		secret := object.As[corev1.Secret](o.Object)
		maps.Copy(data, secret.Data)
		text = secret.StringData
	} else {
		configMap := object.As[corev1.ConfigMap](o.Object)
		maps.Copy(data, configMap.BinaryData)
		text = configMap.Data
	}
	for key, value := range text {
		data[key] = []byte(value)
	}
	return data
}

// keysOf returns the keys of config as a release's last revision had it, which a write removes unless it has them.
func keysOf(previous *object.Object) (keys []string) {
	if previous == nil {
		return nil
	}
	keys = slices.AppendSeq(keys, maps.Keys(object.Map(previous.Object, "data")))
	return slices.AppendSeq(keys, maps.Keys(object.Map(previous.Object, "binaryData")))
}
