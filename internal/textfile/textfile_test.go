package textfile

import (
	"strings"
	"testing"
)

func TestDecodeKeepsEveryCharacter(t *testing.T) {
	for data, want := range map[string]string{
		"":                         "",
		"a":                        "a",
		"\ufeff":                   "",
		"\ufeffé\r\nb\rc":          "é\nb\nc",
		"typed \ufffd":             "typed \ufffd",
		"\xff\xfea\x00\xe9\x00":    "aé",
		"\xfe\xff\xd8\x3d\xde\x00": "\U0001f600",
	} {
		if got, fault := Decode([]byte(data)); fault != nil || string(got) != want {
			t.Errorf("%q: got %q, %v", data, got, fault)
		}
	}
}

func TestDecodeReplacesNoBadBytes(t *testing.T) {
	for name, test := range map[string]struct{ data, want string }{
		"Latin-1":               {"a\ncaf\xe9", "f:2:4: " + notText},
		"Latin-1 after a BOM":   {"\ufeffcaf\xe9", "f:1:4: " + notText},
		"half a surrogate pair": {"\xff\xfea\x00\x3d\xd8b\x00", "f:1:2: " + notText},
		"UTF-16 cut short":      {"\xff\xfea\x00b", "f:1:2: " + notText},
		"UTF-16 without a BOM":  {"a\x00b\x00", "save it as UTF-8"},
		"UTF-32":                {"\xff\xfe\x00\x00a\x00\x00\x00", "save it as UTF-8"},
	} {
		_, fault := Decode([]byte(test.data))
		if fault == nil || !strings.Contains(fault.In("f").Error(), test.want) {
			t.Errorf("%s: got %v, want %s", name, fault, test.want)
		}
	}
}
