package script

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// Args holds the arguments of one call of a [Builtin], by parameter name.
//
// A getter returns the parameter's default if it was not given, and the zero
// value if that is None. On a wrong argument it records an error and returns
// the zero value; the call then fails with the first such error, whatever the
// builtin returns. A builtin checks Err before it has any effect.
type Args struct {
	Rest     starlark.Tuple   // what "*name" gathered; valid during the call only
	Keywords []starlark.Tuple // what "**name" gathered

	builtin *Builtin
	values  []starlark.Value  // by parameter; nil if it was not given
	room    [4]starlark.Value // holds values for a builtin of few parameters, to save an allocation
	err     error             // the first of faults
	faults  []argumentError
}

// bind gives the arguments of a call to the parameters. It reports whether
// every required parameter has a value.
func (a *Args) bind(positional starlark.Tuple, keywords []starlark.Tuple) (complete bool) {
	a.bindPositional(positional)
	a.bindKeywords(keywords)
	complete = true
	for i, p := range a.builtin.params {
		switch {
		case p.Default != nil && a.values[i] == starlark.None && p.Default != omitted{}:
			a.values[i] = nil // None is the same as leaving it out
		case p.Default == nil && a.values[i] == nil && !p.isStarred():
			a.Errorf("missing argument for %s", p.Name)
			complete = false
		}
	}
	return complete
}

func (a *Args) bindPositional(positional starlark.Tuple) {
	params := a.builtin.params
	taken := 0
	for taken < len(positional) && taken < len(params) && !params[taken].isStarred() {
		a.values[taken] = positional[taken]
		taken++
	}
	a.Rest = positional[taken:]
	if len(a.Rest) > 0 && (taken == len(params) || !params[taken].gathersPositional()) {
		a.Errorf("got %d positional arguments, want at most %d", len(positional), taken)
	}
}

func (a *Args) bindKeywords(keywords []starlark.Tuple) {
	params := a.builtin.params
	gathers := len(params) > 0 && params[len(params)-1].gathersKeywords()
	for _, keyword := range keywords {
		name := string(keyword[0].(starlark.String))
		switch at := a.index(name); {
		case at < 0 && gathers:
			a.Keywords = append(a.Keywords, keyword)
		case at < 0:
			a.rejectKeyword(name, keyword[1], keywords)
		case a.values[at] != nil:
			a.Errorf("got multiple values for parameter %s", name)
		default:
			a.values[at] = keyword[1]
		}
	}
}

// rejectKeyword records an unknown keyword. If it looks like a misspelling of a
// parameter that was not given, that one gets v, so that a tolerated call goes on as meant.
func (a *Args) rejectKeyword(name string, v starlark.Value, keywords []starlark.Tuple) {
	names := make([]string, len(a.builtin.params))
	for i, p := range a.builtin.params {
		names[i] = p.Name
	}
	a.record(name, fmt.Errorf("unexpected keyword argument %q%s", name, diag.DidYouMean(name, names)))
	meant := a.index(diag.Closest(name, names))
	if meant < 0 || a.values[meant] != nil {
		return
	}
	for _, other := range keywords {
		if other[0] == starlark.String(names[meant]) {
			return
		}
	}
	a.values[meant] = v
}

// BindRest gives the arguments in Rest to the named parameters, in order.
func (a *Args) BindRest(names ...string) {
	for i, v := range a.Rest {
		switch {
		case i >= len(names):
			a.Errorf("got too many positional arguments")
		case a.Has(names[i]):
			a.Errorf("got multiple values for parameter %s", names[i])
		case v != starlark.None:
			a.values[a.index(names[i])] = v
		}
	}
	a.Rest = nil
}

// Move passes the argument of the parameter from to the parameter to.
func (a *Args) Move(from, to string) {
	if a.Has(to) {
		a.Errorf("got multiple values for parameter %s", to)
	}
	a.values[a.index(to)] = a.values[a.index(from)]
	a.values[a.index(from)] = nil
}

// index returns the position of the named parameter, or -1.
func (a *Args) index(name string) int {
	params := a.builtin.params
	for i := range params { // slices.IndexFunc would copy each one
		if params[i].Name == name {
			return i
		}
	}
	return -1
}

// Receiver returns the value that the builtin was bound to.
func (a *Args) Receiver() starlark.Value { return a.builtin.receiver }

// Err returns the first error recorded.
func (a *Args) Err() error { return a.err }

// Errorf records an error about the call.
func (a *Args) Errorf(format string, args ...any) { a.record("", fmt.Errorf(format, args...)) }

// record keeps err, unless the parameter has a fault already. An empty param means the
// call as a whole.
func (a *Args) record(param string, err error) {
	if param != "" && slices.ContainsFunc(a.faults, func(fault argumentError) bool { return fault.param == param }) {
		return
	}
	const mostFaults = 100
	if len(a.faults) < mostFaults {
		a.faults = append(a.faults, argumentError{param, fmt.Errorf("%s: %w", a.builtin.name, err)})
		a.err = a.faults[0].err
	}
}

// Reject records err, unless it is nil, as a fault in the named argument.
func (a *Args) Reject(name string, err error) {
	if err != nil {
		a.record(name, fmt.Errorf("for parameter %s: %w", name, err))
	}
}

// Want records that the named argument is not of the wanted type.
func (a *Args) Want(name, wanted string) {
	a.rejectMisfit(name, fmt.Errorf("got %s, want %s", a.Value(name).Type(), wanted))
}

// Has reports whether the caller gave the named argument.
func (a *Args) Has(name string) bool { return a.values[a.index(name)] != nil }

// Value returns the named argument, of any type.
func (a *Args) Value(name string) starlark.Value {
	at := a.index(name)
	if v := a.values[at]; v != nil {
		return v
	}
	return a.builtin.params[at].Default
}

// As returns the named argument, which must be a T; wanted names T for the user.
func As[T starlark.Value](a *Args, name, wanted string) T {
	v, ok := a.Value(name).(T)
	if !ok && a.Has(name) {
		a.Want(name, wanted)
	}
	return v
}

// String returns the named argument, which must be a string.
func (a *Args) String(name string) string { return string(As[starlark.String](a, name, "string")) }

// Bytes returns the contents of the named argument: a string, or bytes.
func (a *Args) Bytes(name string) string {
	if data, ok := a.Value(name).(starlark.Bytes); ok {
		return string(data)
	}
	return string(As[starlark.String](a, name, "string or bytes"))
}

// Bool returns the named argument, which must be a bool.
func (a *Args) Bool(name string) bool { return bool(As[starlark.Bool](a, name, "bool")) }

// Int returns the named argument, which must be an int no smaller than least.
func (a *Args) Int(name string, least int) int {
	v, ok := a.Value(name).(starlark.Int)
	if !ok {
		if a.Has(name) {
			a.Want(name, "int")
		}
		return 0
	}
	n, err := starlark.AsInt32(v)
	if err == nil && n < least {
		err = fmt.Errorf("got %d, want at least %d", n, least)
	}
	a.rejectMisfit(name, err)
	return n
}

// Duration returns the named argument: seconds, or text such as "1m30s".
func (a *Args) Duration(name string) time.Duration {
	v := a.Value(name)
	if v == starlark.None && !a.Has(name) {
		return 0
	}
	d, err := value.Duration(v)
	a.rejectMisfit(name, err)
	return d
}

// Choice returns the index in choices of the named argument.
func (a *Args) Choice(name string, choices ...string) int {
	given := a.String(name)
	at := slices.Index(choices, given)
	if at < 0 && a.Has(name) {
		quoted := `"` + strings.Join(choices, `", "`) + `"`
		a.rejectMisfit(name, fmt.Errorf("got %q, want one of %s%s", given, quoted, diag.DidYouMean(given, choices)))
	}
	return max(at, 0)
}
