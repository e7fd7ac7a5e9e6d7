package load

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/textfile"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
)

func readValues(name string, data []byte) (map[string]any, error) {
	text, fault := textfile.Decode(data)
	if fault == nil {
		fault = textfile.Expansion(text)
	}
	if fault != nil {
		return nil, fault.In(name)
	}
	values, err := chartutil.ReadValues(text)
	if _, misshapen := errors.AsType[*json.UnmarshalTypeError](err); misshapen {
		return nil, fmt.Errorf("%s:1:1: values are a mapping of keys to values, and this isn't. Check that a space follows each key's colon", name)
	} else if err != nil {
		return nil, textfile.Syntax(text, err).In(name)
	}
	keepWholeNumbers(map[string]any(values))
	return values, nil
}

// keepWholeNumbers keeps the digits of the numbers that a template would print as 1e+06. It still gets them as floats.
func keepWholeNumbers(value any) any {
	switch v := value.(type) {
	case float64:
		if size := math.Abs(v); v == math.Trunc(v) && size >= 1e6 && size <= 1<<53 {
			return json.Number(strconv.FormatFloat(v, 'f', 0, 64))
		}
	case map[string]any:
		for key, inner := range v {
			v[key] = keepWholeNumbers(inner)
		}
	case []any:
		for i, inner := range v {
			v[i] = keepWholeNumbers(inner)
		}
	}
	return value
}

// mergeValues lays more over values. A null is kept, since it tells Helm to drop the chart's default.
func mergeValues(values, more map[string]any) {
	for key, value := range more {
		lower, wasMap := values[key].(map[string]any)
		if upper, isMap := value.(map[string]any); isMap && wasMap {
			mergeValues(lower, upper)
		} else {
			values[key] = value
		}
	}
}

// applySets applies the parameters, and then the --set flags in Helm's order.
func applySets(values map[string]any, parameters []deckfile.Parameter, args *helmArgs, setFiles []archive.File) error {
	for _, parameter := range parameters {
		line := parameter.Name + "=" + parameter.Value
		parse := strvals.ParseInto
		if _, err := strvals.Parse(line); parameter.Literal || err != nil {
			// A comma that begins no second assignment can only be part of the value.
			parse = strvals.ParseLiteralInto
		}
		if err := parse(line, values); err != nil {
			return fmt.Errorf("the parameter %q can't be set. Check its name, and that no other value makes it a list, a mapping or a scalar", parameter.Name)
		}
	}
	fromFile := func(line string, values map[string]any) error {
		return strvals.ParseIntoFile(line, values, func(name []rune) (any, error) {
			if i := slices.IndexFunc(setFiles, archive.Named(fetch.Display(string(name)))); i >= 0 {
				return string(setFiles[i].Data), nil
			}
			return nil, fmt.Errorf("%s wasn't read", string(name))
		})
	}
	for _, set := range []struct {
		flag  string
		lines []string
		parse func(string, map[string]any) error
	}{
		{"--set-json", args.setJSON, strvals.ParseJSON},
		{"--set", args.set, strvals.ParseInto},
		{"--set-string", args.setString, strvals.ParseIntoString},
		{"--set-file", args.setFile, fromFile},
		{"--set-literal", args.setLiteral, strvals.ParseLiteralInto},
	} {
		for i, line := range set.lines {
			if err := set.parse(line, values); err == nil {
				continue
			}
			// Helm's own message would repeat the value.
			name, _, found := strings.Cut(line, "=")
			if !found {
				return fmt.Errorf("helmArgs: %s takes NAME=VALUE, and number %d of them has no =", set.flag, i+1)
			}
			return fmt.Errorf("helmArgs: %s %s isn't a valid NAME=VALUE. Escape a comma in the value as \\,", set.flag, name)
		}
	}
	return nil
}
