package render

import (
	"encoding/json"

	"helm.sh/helm/v3/pkg/chartutil"
)

// value carries a chart's values to the child as they are. Templates tell an integer from a float, which JSON loses,
// and an empty list from none, which gob loses.
type value struct {
	IsMap, IsList bool
	Map           map[string]value
	List          []value
	Scalar        any
	// Digits is set for a json.Number.
	Digits json.Number
}

func pack(original any) (packed value, err error) {
	switch v := original.(type) {
	case nil, bool, string, int, int64, float64:
		return value{Scalar: v}, nil
	case json.Number:
		return value{Digits: v}, nil
	case chartutil.Values:
		return pack(map[string]any(v))
	case map[string]any:
		packed = value{IsMap: true, Map: make(map[string]value, len(v))}
		for key, inner := range v {
			packed.Map[key], err = pack(inner)
			if err != nil {
				return packed, err
			}
		}
		return packed, nil
	case []any:
		packed = value{IsList: true, List: make([]value, len(v))}
		for i, inner := range v {
			packed.List[i], err = pack(inner)
			if err != nil {
				return packed, err
			}
		}
		return packed, nil
	}
	// A program may have put any type there. It is rendered as a revision would store it.
	encoded, err := json.Marshal(original)
	if err != nil {
		return packed, err
	}
	var plain any
	if err := json.Unmarshal(encoded, &plain); err != nil {
		return packed, err
	}
	return pack(plain)
}

// unpack returns a new copy of the values, with each json.Number in the form that convert gives it.
func (v value) unpack(convert func(json.Number) any) any {
	switch {
	case v.Digits != "":
		return convert(v.Digits)
	case v.IsMap:
		fields := make(map[string]any, len(v.Map))
		for key, inner := range v.Map {
			fields[key] = inner.unpack(convert)
		}
		return fields
	case v.IsList:
		list := make([]any, len(v.List))
		for i, inner := range v.List {
			list[i] = inner.unpack(convert)
		}
		return list
	}
	return v.Scalar
}
