package object

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageuse"
)

// imageScanners is the group of Flux's kinds whose image is a repository to watch, and nothing to run.
const imageScanners = "image.toolkit.fluxcd.io"

// ImageUses returns the images that an object runs, a pod's in the order of their start. Source is left for the caller.
func ImageUses(o *Object) (uses []imageuse.Use) {
	fields := runFields(o)
	if len(fields) == 0 {
		return nil
	}
	common := imageuse.Use{Object: KeyOf(o).String(), OnEveryNode: KeyOf(o).GroupKind == DaemonSet, HasPullSecret: namesPullSecret(o.Object["spec"])}
	if template := Template(o); template != nil {
		common.Pod = &template.Spec
	}
	for _, field := range fields {
		use := common
		use.Ref = field.ref()
		use.Place = field.place(o)
		use.NeverPulled = field.isNeverPulled()
		// In a custom object, a list usually holds steps or templates for later.
		use.Later = field.isInList || startsNoPod(o) || use.Place.IsGuess() && field.isMereWord()
		uses = append(uses, use)
	}
	return uses
}

// WithPins returns an object that names its pinned images by digest, where it has room for one.
func WithPins(o *Object, pins imageuse.Pins) *Object {
	isPinned := func(field imageField) bool {
		_, found := pins[imagename.Full(field.ref())]
		return found
	}
	if len(pins) == 0 || !slices.ContainsFunc(runFields(o), isPinned) {
		return o
	}
	o = o.DeepCopy()
	for _, container := range Containers(o) {
		// The server may have defaulted it to Always.
		if pins.Carries(Text(container, "image")) && container["imagePullPolicy"] != string(corev1.PullNever) {
			container["imagePullPolicy"] = string(corev1.PullIfNotPresent)
		}
	}
	for _, field := range runFields(o) {
		ref := field.ref()
		if pushed := pins[imagename.Full(ref)].PushedAs; pushed != "" {
			field.holder[field.nameKey] = pushed
			if field.isNeverPulled() {
				field.setPolicy(corev1.PullIfNotPresent)
			}
			continue
		}
		if field.isNeverPulled() && !pins.Carries(ref) {
			continue // whoever has loaded it may not have given it its digest
		}
		if pins.Carries(ref) && !field.isNeverPulled() {
			field.setPolicy(corev1.PullIfNotPresent)
		}
		if field.place(o).TakesDigest() {
			field.holder[field.nameKey] = pins.Ref(ref)
		}
	}
	return o
}

// runFields is narrower than imageFields, which is safe only since a build's name has to match. A variable may name
// an image to push to, or one of the many that an operator could run.
func runFields(o *Object) (fields []imageField) {
	switch group := KeyOf(o).Group; {
	case BuiltIn(group):
		for _, container := range Containers(o) {
			fields = append(fields, imageField{holder: container, nameKey: "image"})
		}
		for _, volume := range Maps(TemplateFields(o), "spec", "volumes") {
			fields = append(fields, imageField{holder: Map(volume, "image"), nameKey: "reference"})
		}
	case group != imageScanners:
		fields = slices.DeleteFunc(imageFields(o), func(field imageField) bool { return !field.isPlausible() })
		slices.SortFunc(fields, func(a, b imageField) int { return strings.Compare(a.ref(), b.ref()) })
	}
	return slices.DeleteFunc(fields, func(field imageField) bool { return imagename.Full(field.ref()) == "" })
}

// isPlausible wants a tag or a digest, but for a plain image field with no version that an operator might add to it.
func (f imageField) isPlausible() bool {
	isPlain := f.nameKey == "image" && firstSet(f.holder, "version") == ""
	return !f.isVariable && !pushTarget.MatchString(f.key) && !pushTarget.MatchString(f.nameKey) && (f.isExact() || isPlain)
}

// pushTarget matches the names of fields that say where an image goes.
var pushTarget = regexp.MustCompile(`^(output|destination)`)

func (f imageField) isExact() bool {
	return imagename.Tag(f.ref()) != "" || imagename.Digest(f.ref()) != ""
}

// isMereWord reports whether it may as well name the image of a virtual machine, as ubuntu does.
func (f imageField) isMereWord() bool {
	return !f.isExact() && !strings.Contains(f.ref(), "/") && !holdsContainers(f.key)
}

// ref returns the reference that the field's parts make up.
func (f imageField) ref() string {
	ref := Text(f.holder, f.nameKey)
	if f.registryKey != "" {
		ref = Text(f.holder, f.registryKey) + "/" + ref
	}
	if f.tagKey == "" {
		return ref
	}
	if firstSet(f.holder, f.tagKey) != "" {
		ref += fmt.Sprint(":", f.holder[f.tagKey])
	}
	if digest := Text(f.holder, "digest"); digest != "" {
		ref += "@" + digest
	}
	return ref
}

func (f imageField) place(o *Object) imageuse.Place {
	switch {
	case BuiltIn(KeyOf(o).Group):
		return imageuse.InWorkload
	case f.tagKey != "" || f.registryKey != "" || f.isMereWord():
		return imageuse.InParts
	}
	return imageuse.InField
}

func (f imageField) isNeverPulled() bool {
	return cmp.Or(Text(f.holder, "imagePullPolicy"), Text(f.holder, "pullPolicy")) == string(corev1.PullNever)
}

func startsNoPod(o *Object) bool {
	spec := Map(o.Object, "spec")
	return KeyOf(o).GroupKind == CronJob || spec["suspend"] == true || fmt.Sprint(spec["replicas"]) == "0"
}

// namesPullSecret looks for a field such as imagePullSecrets, at any depth.
func namesPullSecret(value any) bool {
	fields, _ := value.(map[string]any)
	for key, inner := range fields {
		list, _ := inner.([]any)
		text, _ := inner.(string)
		if strings.Contains(strings.ToLower(key), "pullsecret") && (len(list) > 0 || text != "") || namesPullSecret(inner) {
			return true
		}
	}
	return false
}
