package expression

import (
	"fmt"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

const (
	// CostLimit bounds one evaluation, in CEL's units of about one operation each.
	CostLimit = 100_000
	// maxLength bounds an expression, in characters.
	maxLength = 10_000
	// bytesPerUnit is CEL's own rate for going through text.
	bytesPerUnit = 10
)

var errTooCostly = fmt.Errorf("it is over the cost limit of %d steps. Loop over less, or nest fewer loops", CostLimit)

// sizeCosts charges a call for the size of its operands. cel-go does so only where it knows their types beforehand,
// and the fields of self have none: doubling a text forty times would cost forty.
type sizeCosts struct{}

func (sizeCosts) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	switch function {
	case "size", operators.NotStrictlyFalse, operators.LogicalNot:
		return nil
	case operators.Add:
		if _, isList := args[0].(traits.Lister); isList {
			args = args[1:] // map and filter append to their result, which isn't copied
		}
	}
	cost := uint64(1)
	for _, arg := range args {
		cost += weight(arg, CostLimit)
	}
	return &cost
}

// weight returns the cost of going through a value, but stops counting once that is over most.
func weight(value ref.Val, most uint64) uint64 {
	var total uint64
	switch value := value.(type) {
	case types.String:
		return uint64(len(value)) / bytesPerUnit
	case types.Bytes:
		return uint64(len(value)) / bytesPerUnit
	case traits.Lister:
		for items := value.Iterator(); total < most && items.HasNext() == types.True; {
			total += 1 + weight(items.Next(), most-total)
		}
	case traits.Mapper:
		for keys := value.Iterator(); total < most && keys.HasNext() == types.True; {
			total += 1 + weight(value.Get(keys.Next()), most-total)
		}
	}
	return total
}
