package load

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/getdeck/deck/deckfile"
)

// The schema is the public view of deckfile's table of types.
func typesInDeckfile(t *testing.T) []deckfile.Type {
	var schema struct {
		Definitions struct {
			Source struct {
				Properties struct {
					Type struct {
						AnyOf []struct{ Enum []deckfile.Type }
					}
				}
			}
		}
	}
	if err := json.Unmarshal(deckfile.Schema(), &schema); err != nil {
		t.Fatal(err)
	}
	return schema.Definitions.Source.Properties.Type.AnyOf[0].Enum
}

func TestEachTypeHasARowAndALoader(t *testing.T) {
	rows := typesInDeckfile(t)
	for _, name := range rows {
		if _, found := loaders[name]; !found {
			t.Errorf("type %s has no loader. Register one in %[1]s.go", name)
		}
	}
	for name := range loaders {
		if !slices.Contains(rows, name) {
			t.Errorf("type %s has no row in deckfile's sourceTypes", name)
		}
	}
}
