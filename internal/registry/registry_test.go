package registry

import (
	"testing"

	"github.com/distribution/reference"
)

func TestAnImageIsAskedOfTheHostThatIsNamed(t *testing.T) {
	image, _ := reference.ParseDockerRef("shop:1")
	for repository, want := range map[string]string{
		"docker.io/library/shop":      "https index.docker.io/library/shop:1",
		"localhost/shop":              "https localhost/shop:1",
		"http://mirror/library/shop":  "http mirror/library/shop:1",
		"https://corp.test/hub/shop":  "https corp.test/hub/shop:1",
		"127.0.0.1:5000/library/shop": "http 127.0.0.1:5000/library/shop:1",
	} {
		at, err := locate(repository, image)
		if err != nil {
			t.Fatal(err)
		}
		if got := at.Context().Scheme() + " " + at.Name(); got != want {
			t.Errorf("%s: got %s, want %s", repository, got, want)
		}
	}
}
