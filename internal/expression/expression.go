// Package expression compiles and evaluates CEL: over one Kubernetes object, which it calls self, or over a Deckfile's variables.
package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"
)

// The environments are made on first use, so that a run with no expression doesn't pay for them.
var (
	withSelf = sync.OnceValues(func() (*cel.Env, error) {
		return newEnvironment(append(functions(), cel.Variable("self", cel.MapType(cel.StringType, cel.DynType))))
	})
	withoutSelf = sync.OnceValues(func() (*cel.Env, error) { return newEnvironment(nil) })
)

func newEnvironment(more []cel.EnvOption) (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxLength),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(),
	}
	return cel.NewEnv(slices.Concat(options, more, boundedFunctions())...)
}

// Expression is compiled CEL. It is safe for concurrent use.
type Expression struct {
	program cel.Program
	checked *ast.AST
}

// Compile checks an expression. A mistake in it is a *Mistake.
func Compile(text string) (*Expression, error) {
	env, err := withSelf()
	if err != nil {
		return nil, err
	}
	return compileIn(env, text, "The object is called self, and text needs quotes")
}

// compileIn is Compile with the advice to give on a name that is unknown.
func compileIn(env *cel.Env, text, advice string) (*Expression, error) {
	checked, issues := env.Compile(text)
	if issues.Err() != nil {
		return nil, firstMistake(text, issues, advice)
	}
	program, err := env.Program(checked, cel.CostLimit(CostLimit), cel.CostTracking(sizeCosts{}), cel.CustomDecoratorV2(boundLiteral))
	if err != nil {
		return nil, &Mistake{Message: err.Error()}
	}
	return &Expression{program, checked.NativeRep()}, nil
}

// Result is what an expression is meant to give.
type Result string

// The results that Bool, Text and Texts take.
const (
	Bool  Result = "true or false"
	Text  Result = "text"
	Texts Result = "text or a list of it"
)

// Gives returns a *Mistake if the expression can't give that result, whatever the object.
func (e *Expression) Gives(want Result) error {
	got := e.checked.GetType(e.checked.Expr().ID())
	inner := got
	for want == Texts && inner.Kind() == types.ListKind {
		inner = inner.Parameters()[0]
	}
	fitting := map[Result][]types.Kind{
		Bool:  {types.BoolKind},
		Text:  {types.StringKind, types.IntKind, types.DoubleKind},
		Texts: {types.StringKind},
	}
	if inner.Kind() != types.DynKind && !slices.Contains(fitting[want], inner.Kind()) {
		return &Mistake{Message: wrongResult(got.String(), want).Error()}
	}
	return nil
}

func wrongResult(got string, want Result) error {
	return fmt.Errorf("it gives a value of type %s, and must give %s", got, want)
}

// Bool evaluates a condition. If the object lacks a field that it reads, the error is a *Missing.
func (e *Expression) Bool(object map[string]any) (bool, error) {
	value, err := e.evaluate(object)
	if err != nil {
		return false, err
	}
	holds, ok := value.(types.Bool)
	if !ok {
		return false, wrongResult(value.Type().TypeName(), Bool)
	}
	return bool(holds), nil
}

// Text evaluates an expression that gives text. A number is written out.
func (e *Expression) Text(object map[string]any) (string, error) {
	value, err := e.evaluate(object)
	if err != nil {
		return "", err
	}
	text, ok := value.ConvertToType(types.StringType).(types.String)
	if !ok {
		return "", wrongResult(value.Type().TypeName(), Text)
	}
	return string(text), nil
}

// Texts evaluates an expression that gives text or a list of it. Lists within the list are flattened.
func (e *Expression) Texts(object map[string]any) ([]string, error) {
	value, err := e.evaluate(object)
	if err != nil {
		return nil, err
	}
	return flatten(value)
}

func flatten(value ref.Val) ([]string, error) {
	switch value := value.(type) {
	case types.String:
		return []string{string(value)}, nil
	case traits.Lister:
		var all []string
		for items := value.Iterator(); items.HasNext() == types.True; {
			texts, err := flatten(items.Next())
			if err != nil {
				return nil, err
			}
			all = append(all, texts...)
		}
		return all, nil
	}
	return nil, wrongResult(value.Type().TypeName(), Texts)
}

func (e *Expression) evaluate(object map[string]any) (ref.Val, error) {
	value, _, err := e.program.Eval(map[string]any{"self": withoutNulls(object)})
	if err != nil {
		return nil, explain(err)
	}
	return value, nil
}

// withoutNulls copies a value without its null fields, which count as missing, as they do in Kubernetes' own CEL.
func withoutNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for name, field := range value {
			if field != nil {
				fields[name] = withoutNulls(field)
			}
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutNulls(item)
		}
		return items
	}
	return value
}

// Missing says that an object lacks what an expression reads. For a condition it means "not yet".
type Missing struct {
	// What is such as "field phase" or "Ready condition".
	What string
}

func (m *Missing) Error() string { return "there is no " + m.What }

// IsMissing reports whether an error is a *Missing.
func IsMissing(err error) bool {
	_, missing := errors.AsType[*Missing](err)
	return missing
}

// explain sorts the errors of an evaluation, most of which cel-go tells apart only by their text.
func explain(err error) error {
	if missing, ok := errors.AsType[*Missing](err); ok {
		return missing
	}
	text := err.Error()
	if name, ok := strings.CutPrefix(text, "no such key: "); ok {
		return &Missing{"field " + name}
	}
	switch {
	case strings.HasPrefix(text, "index out of bounds"), strings.Contains(text, "out of range in list"), strings.HasPrefix(text, "optional.none()"):
		return &Missing{"such entry"}
	case strings.Contains(text, "cost limit exceeded"):
		return errTooCostly
	case strings.HasPrefix(text, "no such overload"):
		return fmt.Errorf("a field has a type that doesn't fit its use (%s)", text)
	}
	return err
}
