package images

import (
	"fmt"
	"testing"
)

func TestAnAliasGoesOnlyWithTheLastNameOfItsImage(t *testing.T) {
	images := map[string]string{"shop:old": "a", "sha256:1": "a", "shop:same": "b", "other:same": "b", "sha256:2": "b", "sha256:3": "c"}
	if got := fmt.Sprint(withAliases(images, []string{"shop:old", "shop:same"})); got != "[shop:old shop:same sha256:1]" {
		t.Errorf("got %s", got)
	}
}
