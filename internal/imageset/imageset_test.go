package imageset

import (
	"fmt"
	"testing"

	"github.com/containerd/platforms"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

func TestANodeGetsTheBestVariantOfEachImage(t *testing.T) {
	set := Set{Images: []Image{
		{Name: "index", Platform: "linux/arm/v7", MediaType: oci.MediaTypeImageIndex}, {Name: "index", Platform: "linux/arm64", MediaType: oci.MediaTypeImageIndex},
		{Name: "built", Platform: "linux/amd64"}, {Name: "built", Platform: "linux/s390x"},
	}}
	for platform, want := range map[string]string{
		"linux/arm64": "[index linux/arm64 built linux/amd64]",
		"linux/s390x": "[built linux/s390x]",
	} {
		var got []string
		for _, image := range set.For(platforms.MustParse(platform)).Images {
			got = append(got, image.Name, image.Platform)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s gets %v, want %s", platform, got, want)
		}
	}
}
