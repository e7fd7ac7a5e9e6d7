package deckfile

import (
	"regexp"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/labels"
)

// Patch is an entry of patches, in kustomize's format.
type Patch struct {
	Pos Position
	// Text holds strategic merge patches, or the operations of a JSON patch. If Path is set, loading the source fills it in.
	Text []byte
	Path string
	// Target is nil if the text names the objects that it is for.
	Target *Target
	// AllowNameChange and AllowKindChange let a strategic merge patch change those.
	AllowNameChange, AllowKindChange bool
}

// Target picks the objects that match all of its fields. The first five are regular expressions, for the whole of a value.
type Target struct {
	Group, Version, Kind, Name, Namespace string
	LabelSelector, AnnotationSelector     string
}

var (
	patchKeys       = []string{"patch", "path", "target", "options"}
	targetKeys      = []string{"group", "version", "kind", "name", "namespace", "labelSelector", "annotationSelector"}
	patchOptionKeys = []string{"allowNameChange", "allowKindChange"}
)

func (p *parser) patches(source *yaml.Node) (patches []Patch) {
	for _, n := range p.list(source, "patches") {
		if n.Kind == yaml.ScalarNode && !isNull(n) && n.Value != "" {
			patches = append(patches, Patch{Pos: p.position(n), Path: n.Value})
		} else if p.mapping(n, "a patch", patchKeys) {
			patches = append(patches, p.patch(n))
		}
	}
	return patches
}

func (p *parser) patch(n *yaml.Node) Patch {
	patch := Patch{Pos: p.position(n), Path: p.text(n, "path"), Target: p.target(child(n, "target"))}
	switch text := child(n, "patch"); {
	case text != nil && patch.Path != "":
		p.errorf(text, "a patch takes patch or path, not both. Make it two entries.")
	case text != nil && text.Kind == yaml.ScalarNode:
		patch.Text = []byte(text.Value)
	case text != nil:
		patch.Text = p.encode(text)
	case patch.Path == "":
		p.require(n, "patch", "a patch needs patch, which holds it, or path, which names its file.")
	}
	if options := child(n, "options"); options != nil && p.mapping(options, "options", patchOptionKeys) {
		patch.AllowNameChange = p.flag(options, "allowNameChange", false)
		patch.AllowKindChange = p.flag(options, "allowKindChange", false)
	}
	return patch
}

func (p *parser) target(n *yaml.Node) *Target {
	if n == nil || !p.mapping(n, "a target", targetKeys) {
		return nil
	}
	pattern := func(key string) string {
		text := p.text(n, key)
		if _, err := regexp.Compile(text); err != nil {
			p.errorf(child(n, key), "%s is a regular expression, such as web or web-.*, and this is none: %v.", key, err)
		}
		return text
	}
	selector := func(key string) string {
		text := p.text(n, key)
		if _, err := labels.Parse(text); err != nil {
			p.errorf(child(n, key), "%q isn't a selector, such as app=db: %v.", text, err)
		}
		return text
	}
	return &Target{
		Group: pattern("group"), Version: pattern("version"), Kind: pattern("kind"), Name: pattern("name"), Namespace: pattern("namespace"),
		LabelSelector: selector("labelSelector"), AnnotationSelector: selector("annotationSelector"),
	}
}
