package build

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/internal/redact"
)

// learnSecrets has a mask learn what docker build is about to be given, since a step may print that.
func (s Spec) learnSecrets(mask *redact.Redactor) {
	for _, secret := range s.Secrets {
		fields := map[string]string{}
		for field := range strings.SplitSeq(secret, ",") {
			name, value, _ := strings.Cut(field, "=")
			fields[name] = value
		}
		// Docker takes the id for whichever of the two isn't given.
		source := cmp.Or(fields["src"], fields["source"], fields["id"])
		file := source
		if !filepath.IsAbs(file) {
			file = filepath.Join(s.Folder, file)
		}
		content, _ := os.ReadFile(file) // Docker reports one that it needs and can't read
		values := map[string]any{"token": string(content), "password": os.Getenv(cmp.Or(fields["env"], source))}
		mask.LearnObject(&unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "stringData": values}})
	}
}
