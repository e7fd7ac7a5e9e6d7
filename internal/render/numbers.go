package render

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Charts are written for Helm, which reads every number of the values as a float. But a large one then prints as 1e+06,
// which nobody means. So a chart with such values is rendered with floats and again with integers, and the second
// rendering shows where the digits belong in the first.

// largeNumber is a whole number of the user's values that a float would print with an exponent.
type largeNumber struct {
	// path is its place in the values. Neither digits nor printed has its sign.
	path, digits, printed string
}

type largeNumbers []largeNumber

var (
	// scientific is a large float as it prints, also where printf was told to expect an integer.
	scientific = regexp.MustCompile(`%!d\(float64=(-?[\d.]+e\+\d\d)\)|[\d.]+e\+\d\d`)
	// encoded is a value that may have come from b64enc, as those of a Secret do.
	encoded = regexp.MustCompile(`[A-Za-z0-9+/]{7,}={0,2}`)
	digest  = regexp.MustCompile(`[0-9a-f]{32,}`)
)

// HasLargeNumbers reports whether Options.Integers may change what a chart renders with these values.
func HasLargeNumbers(values map[string]any) bool { return len(largeNumbersIn(values, "")) > 0 }

func largeNumbersIn(values any, path string) (found largeNumbers) {
	switch v := values.(type) {
	case json.Number:
		digits, printed := strings.TrimPrefix(v.String(), "-"), strings.TrimPrefix(fmt.Sprint(asFloat(v)), "-")
		found = append(found, largeNumber{strings.TrimPrefix(path, "."), digits, printed})
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			found = append(found, largeNumbersIn(v[key], path+"."+key)...)
		}
	case []any:
		for i, item := range v {
			found = append(found, largeNumbersIn(item, fmt.Sprintf("%s[%d]", path, i))...)
		}
	}
	return found
}

func asWritten(number json.Number) any { return number }

func asFloat(number json.Number) any {
	float, _ := number.Float64() // it is valid JSON
	return float
}

func asInteger(number json.Number) any {
	if integer, err := number.Int64(); err == nil {
		return integer
	}
	return asFloat(number)
}

// spellOut returns the files that were rendered with floats, with the digits put back. withIntegers is nil if that
// rendering has failed.
func (numbers largeNumbers) spellOut(withFloats, withIntegers map[string]string) map[string]string {
	files := map[string]string{}
	for name, text := range withFloats {
		files[name] = numbers.inFile(text, withIntegers[name])
	}
	// A checksum was taken before the digits were back. If nothing else differs, the other rendering has the true one.
	sameButForDigests := func(a, b string) bool { return digest.ReplaceAllString(a, "") == digest.ReplaceAllString(b, "") }
	if maps.EqualFunc(files, withIntegers, sameButForDigests) {
		return withIntegers
	}
	return files
}

func (numbers largeNumbers) inFile(text, withIntegers string) string {
	unaffected := map[string]bool{}
	for line := range strings.Lines(withIntegers) {
		unaffected[line] = true
	}
	inBase64 := func(word string) string {
		plain, err := base64.StdEncoding.Strict().DecodeString(word)
		if err != nil {
			return word
		}
		return base64.StdEncoding.EncodeToString([]byte(numbers.inText(string(plain), withIntegers)))
	}
	var result strings.Builder
	for line := range strings.Lines(text) {
		if !unaffected[line] {
			line = encoded.ReplaceAllStringFunc(numbers.inText(line, withIntegers), inBase64)
		}
		result.WriteString(line)
	}
	return result.String()
}

func (numbers largeNumbers) inText(text, withIntegers string) string {
	return scientific.ReplaceAllStringFunc(text, func(match string) string {
		printed := match
		if inner := scientific.FindStringSubmatch(match)[1]; inner != "" {
			printed = inner
		}
		// Digits and dots may stand before it, as in the tag 1.4.2e+07, so the longest that fits counts.
		var best largeNumber
		for _, n := range numbers {
			if strings.HasSuffix(printed, n.printed) && len(n.printed) > len(best.printed) {
				best = n
			}
		}
		isCharts := printed != best.printed && strings.Contains(withIntegers, printed)
		if best.printed == "" || isCharts {
			return match
		}
		return strings.TrimSuffix(printed, best.printed) + best.digits
	})
}

// garbled returns the paths of those that the files show less often than they would with integers.
func (numbers largeNumbers) garbled(files, withIntegers map[string]string) (paths []string) {
	count := func(files map[string]string, digits string) (total int) {
		for _, text := range files {
			total += strings.Count(text, digits) - strings.Count(text, "int64="+digits) // that is printf's complaint
		}
		return total
	}
	for _, n := range numbers {
		if count(files, n.digits) < count(withIntegers, n.digits) {
			paths = append(paths, n.path)
		}
	}
	return paths
}
