package deckfile

import (
	"bytes"
	_ "embed"
)

//go:embed schema.json
var schema []byte

// Schema returns the JSON Schema of a Deckfile, for editors.
func Schema() []byte { return bytes.Clone(schema) }
