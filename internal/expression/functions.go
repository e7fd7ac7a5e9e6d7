package expression

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// functions declares self.condition(TYPE) and self.holds(TYPE), which nearly every rule would spell out, and sum, which CEL can't.
func functions() []cel.EnvOption {
	fields := cel.MapType(cel.StringType, cel.DynType)
	operands := []*cel.Type{fields, cel.StringType}
	return []cel.EnvOption{
		cel.Function("condition", cel.MemberOverload("object_condition", operands, fields, cel.BinaryBinding(condition))),
		cel.Function("holds", cel.MemberOverload("object_holds", operands, cel.BoolType, cel.BinaryBinding(holds))),
		cel.Function("sum", cel.MemberOverload("list_sum", []*cel.Type{cel.ListType(cel.DynType)}, cel.IntType, cel.UnaryBinding(sum))),
	}
}

func sum(list ref.Val) ref.Val {
	total := types.IntZero
	for items := list.(traits.Lister).Iterator(); items.HasNext() == types.True; {
		next := total.Add(items.Next().ConvertToType(types.IntType))
		if types.IsError(next) {
			return next
		}
		total = next.(types.Int)
	}
	return total
}

// condition gives the status condition of a type.
func condition(self, name ref.Val) ref.Val {
	object, _ := self.Value().(map[string]any)
	found := findCondition(object, name)
	if found == nil {
		return types.WrapErr(&Missing{name.Value().(string) + " condition"})
	}
	return types.DefaultTypeAdapter.NativeToValue(found)
}

// holds gives whether a condition is there, is True, and wasn't set for an earlier generation.
func holds(self, name ref.Val) ref.Val {
	object, _ := self.Value().(map[string]any)
	found := findCondition(object, name)
	observed, _ := found["observedGeneration"].(int64)
	generation, _, _ := unstructured.NestedInt64(object, "metadata", "generation")
	isTrue := found["status"] == "True" || found["status"] == true
	return types.Bool(isTrue && (observed <= 0 || observed >= generation))
}

// findCondition takes the last of a type, since some controllers append to the list.
func findCondition(object map[string]any, name ref.Val) (found map[string]any) {
	for _, item := range conditionsOf(object) {
		if fields, _ := item.(map[string]any); fields["type"] == name.Value() {
			found = fields
		}
	}
	return found
}

func conditionsOf(object map[string]any) []any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, "status", "conditions")
	list, _ := value.([]any)
	return list
}
