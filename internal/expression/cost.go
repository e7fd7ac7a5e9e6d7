package expression

import (
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

const (
	// CostLimit bounds one evaluation, in CEL's units of about one operation each.
	CostLimit = 100_000
	// maxLength bounds an expression, in characters.
	maxLength = 10_000
	// maxLiteralWeight bounds what a list or a map that is written out may hold.
	maxLiteralWeight = 2_000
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
	case "condition", "holds":
		object, _ := args[0].Value().(map[string]any)
		return new(uint64(1 + len(conditionsOf(object))))
	case operators.In:
		if _, isMap := args[1].(traits.Mapper); isMap {
			args = args[:1]
		}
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
	case *types.Optional:
		if value.HasValue() {
			return weight(value.GetValue(), most)
		}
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

// A call is charged once it has returned. What follows stops the few steps that could use up all memory or time before that.

// boundLiteral bounds [a, a], which holds twice as much as a and takes no time to make.
func boundLiteral(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if literal, ok := step.(interpreter.InterpretableConstructor); ok && len(literal.InitVals()) > 1 {
		return boundedLiteral{literal}, nil
	}
	return step, nil
}

type boundedLiteral struct {
	interpreter.InterpretableConstructor
}

func (b boundedLiteral) Eval(vars interpreter.Activation) ref.Val {
	return b.Exec(interpreter.AsFrame(vars))
}

func (b boundedLiteral) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value := b.InterpretableConstructor.Exec(frame)
	if weight(value, maxLiteralWeight) >= maxLiteralWeight {
		return types.WrapErr(errTooCostly)
	}
	return value
}

// boundedFunctions takes the place of the two functions on text whose result is as large as the product of their operands.
func boundedFunctions() []cel.EnvOption {
	text := cel.StringType
	return []cel.EnvOption{
		cel.Function("replace",
			cel.MemberOverload("string_replace_string_string", []*cel.Type{text, text, text}, text, cel.FunctionBinding(replace)),
			cel.MemberOverload("string_replace_string_string_int", []*cel.Type{text, text, text, cel.IntType}, text, cel.FunctionBinding(replace))),
		cel.Function("join", cel.MemberOverload("list_join_string", []*cel.Type{cel.ListType(text), text}, text, cel.BinaryBinding(join))),
	}
}

func replace(args ...ref.Val) ref.Val {
	text, old, replacement := args[0].Value().(string), args[1].Value().(string), args[2].Value().(string)
	times := int64(strings.Count(text, old))
	if len(args) > 3 && args[3].(types.Int) >= 0 {
		times = min(times, int64(args[3].(types.Int)))
	}
	if times*int64(len(replacement)) > CostLimit {
		return types.WrapErr(errTooCostly)
	}
	return types.String(strings.Replace(text, old, replacement, int(times)))
}

func join(list, separator ref.Val) ref.Val {
	texts, err := flatten(list)
	between := separator.Value().(string)
	switch {
	case err != nil:
		return types.NoSuchOverloadErr()
	case int64(len(texts))*int64(len(between)) > CostLimit:
		return types.WrapErr(errTooCostly)
	}
	return types.String(strings.Join(texts, between))
}
