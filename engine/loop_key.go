package engine

import (
	"fmt"
	"maps"
	"slices"

	"go.starlark.net/starlark"
)

// loopKeys names the items of one visit to a loop that has a key.
type loopKeys struct {
	step *Step
	// variables holds what the key's template reads. Those from outside the loop
	// are as they were before it, so that no iteration can change another's key.
	variables fixedVariables
	keys      []starlark.Value // by index
	indexes   map[starlark.Value]int
}

type fixedVariables map[string]starlark.Value

func (v fixedVariables) Lookup(name string) (starlark.Value, error) { return v[name], nil }

func (v fixedVariables) Names() []string { return slices.Sorted(maps.Keys(v)) }

func (s *strand) newLoopKeys(step *Step) (*loopKeys, *Failure) {
	k := &loopKeys{step: step, variables: fixedVariables{}, indexes: map[starlark.Value]int{}}
	c := s.prepare(step, RoleItems, 1)
	for _, ref := range step.Key.Traits().Refs {
		if ref.Name == step.Fork.ItemVariable || ref.Name == varLoopIndex {
			continue
		}
		v, err := c.Lookup(ref.Name)
		if err != nil {
			return nil, AsFailure(fmt.Errorf("loop: key: %w", err))
		}
		k.variables[ref.Name] = v
	}
	return k, nil
}

// add finds the key of the next item. It fails if an earlier item has the same.
func (k *loopKeys) add(item starlark.Value) *Failure {
	index := len(k.keys)
	k.variables[k.step.Fork.ItemVariable] = item
	k.variables[varLoopIndex] = starlark.MakeInt(index)
	key, err := k.step.Key.(*Expr).Eval(k.variables)
	if err != nil {
		return AsFailure(fmt.Errorf("loop: the key of the item at index %d: %w", index, err))
	}
	if earlier, taken := k.indexes[key]; taken {
		return &Failure{
			Kind:    Permanent,
			Message: fmt.Sprintf("loop: the key %s comes twice, at the indexes %d and %d", key, earlier, index),
			Hint:    "remove one of the items, or make the key from something that differs between them",
		}
	}
	k.indexes[key] = index
	k.keys = append(k.keys, key)
	return nil
}
