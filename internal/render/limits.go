package render

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/getdeck/deck/internal/worker"
)

const (
	// maxValues is a manifest's limit, which here holds for the manifest and the hooks together.
	maxValues = 5_000_000
	// maxMessage leaves room for the complaints of a schema.
	maxMessage = 16 << 10
)

var (
	errTooLarge = worker.LimitError(fmt.Sprintf("gives more than the limit of %d MiB", maxOutput>>20))
	errTooMany  = worker.LimitError(fmt.Sprintf("gives more than the limit of %d values and lines", maxValues))
)

// outputSize is what the parent will have to hold and parse, where no limit could stop it any more.
type outputSize struct{ bytes, values int }

func (s *outputSize) add(text string) error {
	s.bytes += len(text)
	if s.bytes > maxOutput {
		return errTooLarge
	}
	for _, separator := range []string{",", ":", "\n", "[", "{", "- "} {
		s.values += strings.Count(text, separator)
	}
	if s.values > maxValues {
		return errTooMany
	}
	return nil
}

var anchor = regexp.MustCompile(`&[\w-]+`)

// addAliases adds the documents that use aliases once more, as they are when those are written out.
func (s *outputSize) addAliases(documents []string) error {
	for _, document := range documents {
		if !strings.Contains(document, "*") || !anchor.MatchString(document) {
			continue
		}
		expanded, _ := yaml.YAMLToJSON([]byte(document)) // a mistake is for its reader to report
		if err := s.add(string(expanded)); err != nil {
			return err
		}
	}
	return nil
}

var (
	// recursion is how Helm ends an include, and Go a template, that calls itself.
	recursion = regexp.MustCompile(`rendering template has a nested reference name|exceeded maximum template depth`)
	place     = regexp.MustCompile(`[^\s(]+:\d+:\d+`)
)

// shorten returns an error that is fit to show. That of a recursion names every call, and fail can say anything.
func shorten(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	end := text[max(0, len(text)-maxMessage):]
	if places := place.FindAllString(end, -1); len(places) > 0 && recursion.MatchString(end) {
		return worker.LimitError("goes over the limit on nesting at " + places[len(places)-1])
	}
	if len(text) <= maxMessage {
		return err
	}
	// A value that is cut in two would no longer be known for a secret.
	cut := max(strings.LastIndex(text[:maxMessage], "\n"), strings.LastIndex(text[:maxMessage], ": "), 0)
	return errors.New(text[:cut] + " (and more, which is too long to show)")
}
