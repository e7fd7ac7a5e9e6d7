package object

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/getdeck/deck/internal/imagename"
)

// imageField is a place where an object names an image.
type imageField struct {
	holder map[string]any
	// nameKey holds the whole reference, unless tagKey or registryKey is set and holds that part of it.
	nameKey, tagKey, registryKey string
	// isVariable says that it is the value of an environment variable.
	isVariable bool
	// key is the one that leads to the holder.
	key string
	// isInList says that a list other than one of containers leads to it.
	isInList bool
}

func (f imageField) name() string {
	ref := Text(f.holder, f.nameKey)
	if f.registryKey != "" {
		ref = Text(f.holder, f.registryKey) + "/" + ref
	}
	return imagename.Of(ref)
}

func (f imageField) set(ref string, policy corev1.PullPolicy) {
	if f.registryKey != "" {
		f.holder[f.registryKey], ref, _ = strings.Cut(imagename.Full(ref), "/")
	}
	if f.tagKey != "" {
		tag := imagename.Tag(ref)
		f.holder[f.tagKey] = tag
		ref = strings.TrimSuffix(ref, ":"+tag)
		delete(f.holder, "digest")
	}
	f.holder[f.nameKey] = ref
	f.setPolicy(policy)
}

// setPolicy changes only a policy that is there, since no schema says whether a custom object may have one.
func (f imageField) setPolicy(policy corev1.PullPolicy) {
	for _, key := range []string{"imagePullPolicy", "pullPolicy"} {
		if f.holder[key] != nil {
			f.holder[key] = string(policy)
		}
	}
}

// ImageNames returns the names of the images that a workload or a custom object refers to, without their tags.
func ImageNames(o *Object) (names []string) {
	for _, field := range imageFields(o) {
		if name := field.name(); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// WithImages returns an object in which each image of a name in refs has given way to that reference, with a pull policy.
func WithImages(o *Object, refs map[string]string, policy corev1.PullPolicy) *Object {
	if len(refs) == 0 {
		return o
	}
	o = o.DeepCopy()
	for _, container := range Containers(o) {
		// The server may have defaulted it to Always for the image's former tag.
		if refs[imagename.Of(Text(container, "image"))] != "" {
			container["imagePullPolicy"] = string(policy)
		}
	}
	for _, field := range imageFields(o) {
		if ref := refs[field.name()]; ref != "" {
			field.set(ref, policy)
		}
	}
	return o
}

// Containers returns a workload's containers, init containers included, without copying them.
func Containers(o *Object) []map[string]any {
	template := TemplateFields(o)
	return slices.Concat(Maps(template, "spec", "initContainers"), Maps(template, "spec", "containers"))
}

func imageFields(o *Object) (fields []imageField) {
	if BuiltIn(KeyOf(o).Group) {
		return imageFieldsUnder("", Map(TemplateFields(o), "spec"))
	}
	for key, value := range o.Object {
		if key != "metadata" && key != "status" {
			fields = append(fields, imageFieldsUnder(key, value)...)
		}
	}
	return fields
}

// imageFieldsUnder goes by the names of fields, since no schema says which of a custom object's are images.
func imageFieldsUnder(key string, value any) (fields []imageField) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			fields = append(fields, imageFieldsUnder(key, item)...)
		}
		for i := range fields {
			fields[i].isInList = fields[i].isInList || !holdsContainers(key)
		}
	case map[string]any:
		fields = imageFieldsIn(key, value)
		for i := range fields {
			fields[i].key = key
		}
		for innerKey, inner := range value {
			fields = append(fields, imageFieldsUnder(innerKey, inner)...)
		}
	}
	return fields
}

// imageFieldsIn returns those that one mapping holds itself. The key is the one that leads to it.
func imageFieldsIn(key string, holder map[string]any) (fields []imageField) {
	switch {
	case key == "env" && speaksOfImage(Text(holder, "name")):
		return []imageField{{holder: holder, nameKey: "value", isVariable: true}}
	case speaksOfImage(key) && Text(holder, "repository") != "":
		return []imageField{{holder: holder, nameKey: "repository", tagKey: "tag", registryKey: firstSet(holder, "registry")}}
	case speaksOfImage(key) && firstSet(holder, "reference", "name") != "":
		return []imageField{{holder: holder, nameKey: firstSet(holder, "reference", "name"), tagKey: firstSet(holder, "tag")}}
	}
	for name := range holder {
		if !speaksOfImage(name) || Text(holder, name) == "" {
			continue
		}
		field := imageField{holder: holder, nameKey: name}
		if name == "image" && imagename.Tag(Text(holder, name)) == "" {
			field.tagKey = firstSet(holder, "tag", "imageTag")
		}
		fields = append(fields, field)
	}
	return fields
}

func holdsContainers(key string) bool { return key == "containers" || key == "initContainers" }

// speaksOfImage matches image, imageName, sidecarImage and WORKER_IMAGE, but not imagePullSecrets.
func speaksOfImage(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "image") || strings.HasSuffix(name, "imagename") || strings.HasPrefix(name, "related_image_")
}

func firstSet(holder map[string]any, keys ...string) string {
	for _, key := range keys {
		if holder[key] != nil && holder[key] != "" {
			return key
		}
	}
	return ""
}
