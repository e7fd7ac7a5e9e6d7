package load

import "github.com/getdeck/deck/deckfile"

// Composing a deck replaces a source of this type, unless that is switched off.
func init() { register(deckfile.Include, loader{decode: installNothing}) }
