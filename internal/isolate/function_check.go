package isolate

import (
	"context"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// A writtenCall is a [script.WrittenCall] of the host's function Name, which only the host can check.
type writtenCall struct {
	Name      string
	Arguments []writtenArgument
}

type writtenArgument struct {
	Keyword string // "" for a positional one
	Value   []byte // empty if it is not known
}

// CheckCall returns what the host finds wrong with a call of f, or nil.
func (f *function) CheckCall(call script.WrittenCall) error {
	if call.Spreads {
		return nil
	}
	packed := writtenCall{Name: f.name}
	add := func(keyword string, v starlark.Value) {
		argument := writtenArgument{Keyword: keyword}
		if v != nil {
			argument.Value, _ = encode(v) // One that cannot cross counts as not known.
		}
		packed.Arguments = append(packed.Arguments, argument)
	}
	for _, v := range call.Positional {
		add("", v)
	}
	for _, keyword := range call.Keywords {
		add(string(keyword[0].(starlark.String)), keyword[1])
	}
	_, err := checkCall.call(context.Background(), f.guest.conn, packed)
	return err
}

func (j *job) checkCall(r *request, packed writtenCall) (none, error) {
	var call script.WrittenCall
	for _, argument := range packed.Arguments {
		var v starlark.Value
		if len(argument.Value) > 0 {
			v, _ = value.DecodeWithin(argument.Value, r.spend) // One that is too large counts as not known.
		}
		if argument.Keyword == "" {
			call.Positional = append(call.Positional, v)
		} else {
			call.Keywords = append(call.Keywords, starlark.Tuple{starlark.String(argument.Keyword), v})
		}
	}
	return none{}, j.function(packed.Name).CheckCall(call)
}
