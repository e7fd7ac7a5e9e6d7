package expression

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// Scalar is a bool, an int64, a float64 or a string.
type Scalar any

// Evaluate gives the value of an expression over some named inputs, in place of self. The inputs' types are checked.
func Evaluate(text string, inputs map[string]Scalar) (Scalar, error) {
	env, err := withoutSelf()
	if err != nil {
		return nil, err
	}
	var declarations []cel.EnvOption
	values := map[string]any{}
	for name, input := range inputs {
		value := types.DefaultTypeAdapter.NativeToValue(input)
		declarations = append(declarations, cel.Variable(name, value.Type().(*types.Type)))
		values[name] = value
	}
	env, err = env.Extend(declarations...)
	if err != nil {
		return nil, err
	}
	compiled, err := compileIn(env, text, "Write vars.NAME, instance or namespace, and put text in quotes")
	if mistake, ok := errors.AsType[*Mistake](err); ok && strings.Contains(mistake.Message, "doesn't take the types") {
		return nil, fmt.Errorf("%w. string(), int() and double() convert a value", mistake)
	} else if err != nil {
		return nil, err
	}
	value, _, err := compiled.program.Eval(values)
	if err != nil {
		return nil, explain(err)
	}
	return asScalar(value)
}

func asScalar(value ref.Val) (Scalar, error) {
	switch value.(type) {
	case types.Bool, types.Int, types.Double, types.String:
		return value.Value(), nil
	}
	return nil, wrongResult(value.Type().TypeName(), "text, a number, true or false")
}
