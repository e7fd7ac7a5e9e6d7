package redact

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/internal/imagename"
)

// LearnImages records the names of an object's images. A secret that is part of one, as the password postgres is, is
// then replaced only where it is given as a secret. Otherwise a replay would have no image to pull.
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
		if key == "image" || key == "imageName" {
			r.images += imagename.Bare(value) + "\n"
		}
	}
}

// isInImageName needs no lock, since all images are learned before anything is replaced.
func (r *Redactor) isInImageName(secret string) bool {
	return secret != "" && strings.Contains(r.images, secret)
}
