package words

import (
	"testing"
	"time"
)

func TestWords(t *testing.T) {
	for _, test := range []struct{ got, want string }{
		{Count(1, "object"), "1 object"},
		{Count(0, "object"), "0 objects"},
		{Some([]string{"a", "b"}, 2), "a, b"},
		{Some([]string{"a", "b", "c"}, 1), "a and 2 more"},
		{Duration(5 * time.Minute), "5m"},
		{Duration(time.Hour), "1h"},
		{Duration(90 * time.Second), "1m30s"},
		{Sentence("done"), "done."},
		{Sentence("done?"), "done?"},
		{Sentence("two\nlines"), "two\nlines"},
		{Slug("My  Deck.v2_"), "my-deck-v2-"},
		{Printable("\x1b[31mred\x1b[0m\a\tand\n"), "red\tand\n"},
	} {
		if test.got != test.want {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
}
