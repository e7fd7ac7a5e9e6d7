package render

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// numbers handles the large whole numbers of the user's values. Charts are written for Helm, which reads those as
// floats, so templates get floats. But one prints as 1e+06, which nobody means, so its digits are put back afterwards.
type numbers struct {
	asIntegers bool
	// digits maps the way in which each number prints to the way in which it was written.
	digits map[string]string
}

var (
	// scientific is a large float as it prints, also where printf was told to expect an integer.
	scientific = regexp.MustCompile(`%!d\(float64=([\d.]+e\+\d\d)\)|[\d.]+e\+\d\d`)
	// encoded is a value that may have come from b64enc, as those of a Secret do.
	encoded = regexp.MustCompile(`[A-Za-z0-9+/]{7,}={0,2}`)
)

func (n *numbers) forTemplates(written json.Number) any {
	if integer, err := written.Int64(); err == nil && n.asIntegers {
		return integer
	}
	float, _ := written.Float64() // it is valid JSON
	if float < 0 {
		n.digits[fmt.Sprint(-float)] = written.String()[1:]
	} else {
		n.digits[fmt.Sprint(float)] = written.String()
	}
	return float
}

// spellOut puts the digits back into rendered files.
func (n *numbers) spellOut(files map[string]string) {
	if len(n.digits) == 0 {
		return
	}
	for name, text := range files {
		files[name] = encoded.ReplaceAllStringFunc(n.inText(text), n.inBase64)
	}
}

func (n *numbers) inText(text string) string {
	return scientific.ReplaceAllStringFunc(text, func(printed string) string {
		number := cmp.Or(scientific.FindStringSubmatch(printed)[1], printed)
		if digits, isOurs := n.digits[number]; isOurs {
			return digits
		}
		return printed
	})
}

func (n *numbers) inBase64(text string) string {
	plain, err := base64.StdEncoding.Strict().DecodeString(text)
	if err != nil {
		return text
	}
	return base64.StdEncoding.EncodeToString([]byte(n.inText(string(plain))))
}

// HasLargeNumbers reports whether Options.Integers may change what a chart renders with these values.
func HasLargeNumbers(values any) bool {
	switch v := values.(type) {
	case json.Number:
		return true
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), HasLargeNumbers)
	case []any:
		return slices.ContainsFunc(v, HasLargeNumbers)
	}
	return false
}
