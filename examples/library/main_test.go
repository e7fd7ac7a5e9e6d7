package main

import (
	"testing"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/decktest"
)

func TestAGreetingHasItsDefault(t *testing.T) {
	t.Parallel()
	env := decktest.Get(t, deck.Options{Location: "deck.yaml"})

	if text, err := greeting(t.Context(), env); text != "hello" || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
}
