package redact

import (
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/internal/imagename"
)

// LearnImages records the names of an object's images. They stay as they are, so that a replay can pull them.
func (r *Redactor) LearnImages(object *unstructured.Unstructured) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.learnImagesIn("", object.Object)
	r.replacer = nil
}

func (r *Redactor) learnImagesIn(key string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			r.learnImagesIn(key, inner)
		}
	case []any:
		for _, inner := range value {
			r.learnImagesIn(key, inner)
		}
	case string:
		if name := imagename.Bare(value); (key == "image" || key == "imageName") && name != "" {
			r.images[name] = true
			r.images[imagename.Path(name)] = true
		}
	}
}

// namesProgram reports whether a secret is in the last part of an image's name, as the password postgres may be. Such a
// word is all over a deck's paths and hosts, so it is replaced only where it is given as a secret.
func (r *Redactor) namesProgram(secret string) bool {
	// All images are learned before anything is replaced, so this needs no lock.
	for name := range r.images {
		if secret != "" && strings.Contains(path.Base(name), secret) {
			return true
		}
	}
	return false
}
