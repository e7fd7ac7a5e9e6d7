package release

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/getdeck/deck/installer/internal/object"
)

// difference is how some renderings differ from a stored one. That in which they differ from each other is random,
// and doesn't count. In doubt they are the same, since an upgrade makes new passwords and runs hooks.
type difference int

const (
	same difference = iota
	// less: they only lack something that is stored, or have other hooks.
	less
	other
	// more: they have more objects.
	more
)

// content is what one rendering holds.
type content struct{ objects, hooks []*object.Object }

func (stored content) compare(samples []content) difference {
	var objects, hooks [][]*object.Object
	for _, sample := range samples {
		objects = append(objects, sample.objects)
		hooks = append(hooks, sample.hooks)
	}
	found := compareObjects(stored.objects, objects)
	if found == other && len(objects[0]) > len(stored.objects) {
		return more
	}
	return max(found, min(less, compareObjects(stored.hooks, hooks)))
}

// compareObjects pairs objects by name, and those whose names are random by their order within their kind.
func compareObjects(stored []*object.Object, samples [][]*object.Object) difference {
	seen := map[object.Key]int{}
	for i, sample := range samples {
		for _, o := range sample {
			if key := object.KeyOf(o); seen[key] == i {
				seen[key]++
			}
		}
	}
	index := func(objects []*object.Object) map[string]any {
		indexed, count := map[string]any{}, map[object.Key]int{}
		for _, o := range objects {
			key := object.KeyOf(o)
			if seen[key] < len(samples) {
				key = object.Key{GroupKind: key.GroupKind}
			}
			count[key]++
			indexed[fmt.Sprint(key.Group, " ", key, " ", count[key])] = o.Object
		}
		return indexed
	}
	var indexed []map[string]any
	for _, sample := range samples {
		indexed = append(indexed, index(sample))
	}
	return compareMaps(index(stored), indexed)
}

func compareValues(stored any, samples []any) difference {
	if allEqual(samples) && reflect.DeepEqual(stored, samples[0]) {
		return same
	}
	if fields, others, ok := allOfType[map[string]any](stored, samples); ok {
		return compareMaps(fields, others)
	}
	if list, others, ok := allOfType[[]any](stored, samples); ok {
		return compareLists(list, others, compareValues)
	}
	if allEqual(samples) {
		return other
	}
	if text, others, ok := allOfType[string](stored, samples); ok {
		return compareTexts(text, others)
	}
	return same
}

func allEqual[T any](values []T) bool {
	return !slices.ContainsFunc(values[1:], func(v T) bool { return !reflect.DeepEqual(v, values[0]) })
}

func allOfType[T any](stored any, samples []any) (typed T, others []T, ok bool) {
	for _, sample := range samples {
		typed, ok = sample.(T)
		if !ok {
			return typed, nil, false
		}
		others = append(others, typed)
	}
	typed, ok = stored.(T)
	return typed, others, ok
}

func compareMaps(stored map[string]any, samples []map[string]any) (found difference) {
	for key := range samples[0] {
		var values []any
		for _, sample := range samples {
			if value, has := sample[key]; has {
				values = append(values, value)
			}
		}
		if len(values) < len(samples) {
			continue // the key is random
		}
		value, has := stored[key]
		if !has {
			return other
		}
		found = max(found, compareValues(value, values))
	}
	var sizes []int
	for _, sample := range samples {
		sizes = append(sizes, len(sample))
	}
	return max(found, compareSizes(len(stored), sizes))
}

func compareSizes(stored int, samples []int) difference {
	switch {
	case !allEqual(samples) || stored == samples[0]:
		return same
	case stored > samples[0]:
		return less
	}
	return other
}

func compareLists[T any](stored []T, samples [][]T, compare func(T, []T) difference) (found difference) {
	var sizes []int
	for _, sample := range samples {
		sizes = append(sizes, len(sample))
	}
	if !allEqual(sizes) || sizes[0] != len(stored) {
		return compareSizes(len(stored), sizes)
	}
	for i, item := range stored {
		var items []T
		for _, sample := range samples {
			items = append(items, sample[i])
		}
		found = max(found, compare(item, items))
	}
	return found
}

// pemBlock matches a key or a certificate, whose number of lines varies now and then.
var pemBlock = regexp.MustCompile(`(?s)-----BEGIN .*?-----END`)

// compareTexts compares texts that have a random part, such as a config file with a password, line by line.
func compareTexts(stored string, samples []string) difference {
	var lines [][]string
	for _, text := range decoded(append([]string{stored}, samples...)) {
		lines = append(lines, strings.Split(pemBlock.ReplaceAllString(text, ""), "\n"))
	}
	return compareLists(lines[0], lines[1:], compareLines)
}

// decoded returns texts without their base64, if they all are text in base64, as a Secret's data mostly is.
func decoded(texts []string) []string {
	var plain []string
	for _, text := range texts {
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil || !utf8.Valid(data) {
			return texts
		}
		plain = append(plain, string(data))
	}
	return plain
}

// word takes in the signs of base64. Two random words may well begin alike, so only whole ones are compared.
var word = regexp.MustCompile(`[\w+/=]+|.`)

// compareLines requires the words with which all samples begin, those with which they all end, and those that they all
// have in one place.
func compareLines(stored string, samples []string) difference {
	if allEqual(samples) && stored != samples[0] {
		return other
	}
	var lines [][]string
	for _, line := range append([]string{stored}, samples...) {
		lines = append(lines, word.FindAllString(line, -1))
	}
	if !hasFixedWords(lines[0], lines[1:]) {
		return other
	}
	for range 2 {
		if !beginsAlike(lines[0], lines[1:]) {
			return other
		}
		for _, words := range lines {
			slices.Reverse(words)
		}
	}
	return same
}

// hasFixedWords reports whether a line has, in their order, the words that all samples have in one place.
func hasFixedWords(stored []string, samples [][]string) bool {
	if slices.ContainsFunc(samples, func(words []string) bool { return len(words) != len(samples[0]) }) {
		return true // places can't be compared
	}
	for i, expected := range samples[0] {
		// Random text has signs too, and they fall in one place by chance.
		isSign := len(expected) == 1
		if isSign || slices.ContainsFunc(samples, func(words []string) bool { return words[i] != expected }) {
			continue
		}
		at := slices.Index(stored, expected)
		if at < 0 {
			return false
		}
		stored = stored[at+1:]
	}
	return true
}

func beginsAlike(stored []string, samples [][]string) bool {
	for i, expected := range samples[0] {
		if slices.ContainsFunc(samples, func(words []string) bool { return i >= len(words) || words[i] != expected }) {
			break
		}
		if i >= len(stored) || stored[i] != expected {
			return false
		}
	}
	return true
}
