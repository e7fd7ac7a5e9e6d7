package release

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	helm "helm.sh/helm/v3/pkg/release"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/render"
)

// maxSamples is how many renderings must agree before a difference isn't put down to chance.
const maxSamples = 5

// unchanged reports whether an upgrade would be pointless: the chart and values are the same, and the cluster makes
// the chart render the same, but for what is random. The first of the revisions is the deployed one.
func (c Chart) unchanged(ctx context.Context, client *kube.Client, capabilities *chartutil.Capabilities, revisions []*helm.Release) (bool, error) {
	last := revisions[0]
	if last.Labels[digestLabel] != c.digest() || !sameValues(last.Config, c.Values) {
		return false, nil
	}
	options := render.Options{Release: c.asRevision(1, false), Capabilities: capabilities}
	if last.Labels[actionLabel] == string(Upgraded) {
		options.Release = c.asRevision(last.Version, true)
	}
	same, err := c.rendersAsStored(ctx, client, options, revisions)
	if same || err != nil || !render.HasLargeNumbers(c.Values) {
		return same, err
	}
	// An earlier deck may have made the revision, and upgrading deck makes no new one.
	options.Integers = true
	return c.rendersAsStored(ctx, client, options, revisions)
}

func (c Chart) rendersAsStored(ctx context.Context, client *kube.Client, options render.Options, revisions []*helm.Release) (bool, error) {
	last := revisions[0]
	stored := c.contentOf(last.Manifest, last.Hooks)
	made := c.madeBy(stored, revisions[1:])
	cluster := render.Cluster{Config: client.Retrying, Asked: map[string]bool{}}
	found, err := c.sample(ctx, stored, cluster, options)
	if err == nil && found == other && len(cluster.Asked) > 0 {
		found, err = c.sampleWithoutOwnData(ctx, stored, made, cluster, options)
	}
	if err != nil || found != less {
		return found == same, err
	}

	// A chart may render a Secret only while that doesn't exist. Its own work is no change of the cluster, and an
	// upgrade would delete the Secret.
	cluster.Hides = func(live *object.Object) bool { return made[object.KeyOf(live)] != nil }
	options.Capabilities = withoutKindsOf(made, options.Capabilities)
	found, err = c.sample(ctx, stored, cluster, options)
	return found == same, err
}

// sampleWithoutOwnData is sample as it was before the revision made its Secrets and ConfigMaps. A chart that reads its
// password back renders another checksum than when it made that up. One that was edited since is a change, and stays in view.
func (c Chart) sampleWithoutOwnData(ctx context.Context, stored content, made map[object.Key]*object.Object, seen render.Cluster, options render.Options) (difference, error) {
	cluster := render.Cluster{Config: seen.Config, Asked: map[string]bool{}}
	cluster.Hides = func(live *object.Object) bool {
		key := object.KeyOf(live)
		holdsData := key.GroupKind == object.Secret || key.GroupKind == object.ConfigMap
		return holdsData && made[key] != nil && maps.Equal(dataOf(live), dataOf(made[key]))
	}
	found, err := c.sample(ctx, stored, cluster, options)
	for path := range seen.Asked {
		if !cluster.Asked[path] {
			return other, err // the difference may come from what the chart no longer looked at
		}
	}
	return found, err
}

// dataOf returns the entries of a Secret or a ConfigMap, decoded.
func dataOf(o *object.Object) map[string]string {
	data := map[string]string{}
	for _, field := range []string{"data", "binaryData", "stringData"} {
		entries, _ := o.Object[field].(map[string]any)
		for key, value := range entries {
			text, _ := value.(string)
			if field == "binaryData" || field == "data" && o.GetKind() == "Secret" {
				plain, _ := base64.StdEncoding.DecodeString(text) // the server has accepted it
				text = string(plain)
			}
			data[key] = text
		}
	}
	return data
}

// sample renders the chart until chance explains how it differs from what is stored, or can't.
func (c Chart) sample(ctx context.Context, stored content, cluster render.Cluster, options render.Options) (difference, error) {
	var samples []content
	found := other
	for i := 0; i < maxSamples && found != same; i++ {
		options.Later = i == 1
		rendered, err := c.render(ctx, &cluster, options)
		switch {
		case render.OverLimit(err) || ctx.Err() != nil:
			return other, cmp.Or(err, ctx.Err())
		case err == nil:
			samples = append(samples, c.contentOf(rendered.Manifest, rendered.Hooks))
			found = stored.compare(samples)
		case !options.Later:
			return other, nil // the upgrade will say why
		}
	}
	return found, nil
}

func (c Chart) contentOf(manifest string, hooks []*helm.Hook) content {
	found := content{objects: objectsOrText(manifest)}
	for _, hook := range hooks {
		if !c.NoHooks {
			found.hooks = append(found.hooks, objectsOrText(hook.Manifest)...)
		}
	}
	return found
}

// objectsOrText takes text that doesn't parse for one object. A hook that never runs needn't be valid.
func objectsOrText(text string) []*object.Object {
	objects, err := parse("", text)
	if err != nil {
		return []*object.Object{{Object: map[string]any{"text": text}}}
	}
	return objects
}

// madeBy returns the objects that a revision added to those before it, under each key that they may have.
func (c Chart) madeBy(revision content, earlier []*helm.Release) map[object.Key]*object.Object {
	had := map[object.Key]bool{}
	if at := slices.IndexFunc(earlier, func(r *helm.Release) bool { return r.Info.Status == helm.StatusSuperseded }); at >= 0 {
		for _, o := range objectsOrText(earlier[at].Manifest) {
			had[object.KeyOf(o)] = true
		}
	}
	made := map[object.Key]*object.Object{}
	for _, o := range slices.Concat(revision.objects, revision.hooks) {
		if key := object.KeyOf(o); !had[key] {
			made[object.Named(key.GroupKind, cmp.Or(key.Namespace, c.Namespace), key.Name)] = o
			made[object.Named(key.GroupKind, "", key.Name)] = o
		}
	}
	return made
}

// withoutKindsOf returns the capabilities that the cluster would have without the CRDs among some objects.
func withoutKindsOf(objects map[object.Key]*object.Object, capabilities *chartutil.Capabilities) *chartutil.Capabilities {
	served := slices.Clone(capabilities.APIVersions)
	for key, o := range objects {
		if key.GroupKind != object.CRD {
			continue
		}
		defined := object.Defines(o)
		for _, version := range defined.Versions {
			group := defined.Kind.Group + "/" + version
			served = slices.DeleteFunc(served, func(name string) bool { return name == group+"/"+defined.Kind.Kind })
			if !slices.ContainsFunc(served, func(name string) bool { return strings.HasPrefix(name, group+"/") }) {
				served = slices.DeleteFunc(served, func(name string) bool { return name == group })
			}
		}
	}
	without := capabilities.Copy()
	without.APIVersions = served
	return without
}

// sameValues compares as JSON, which is how a revision stores its values.
func sameValues(a, b map[string]any) bool {
	canonical := func(values map[string]any) []byte {
		var decoded any
		encoded, _ := json.Marshal(values)
		_ = json.Unmarshal(encoded, &decoded)
		encoded, _ = json.Marshal(decoded)
		return encoded
	}
	return len(a)+len(b) == 0 || bytes.Equal(canonical(a), canonical(b))
}
