package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheAliasesOfManyDocumentsAreBoundedTogether(t *testing.T) {
	document := "---\n{apiVersion: v1, kind: K, metadata: {name: a}, a: &a " + strings.Repeat("x", 50000) + ", b: [" + strings.Repeat("*a, ", 50) + "]}\n"
	_, err := Parse("a.yaml", []byte(strings.Repeat(document, 40)), nil)
	if got := fmt.Sprint(err); !strings.HasPrefix(got, "a.yaml:54:1: by here aliases have taken the file over the limit") {
		t.Errorf("got %s", got)
	}
}
