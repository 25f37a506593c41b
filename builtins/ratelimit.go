package builtins

import (
	"errors"
	"fmt"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/script"
)

type rateLimit struct {
	immutable
	limit engine.RateLimit
}

func (r *rateLimit) Type() string { return "rate_limit" }

func (r *rateLimit) String() string {
	if r.limit.Tokens != nil {
		return fmt.Sprintf("rate_limit(%d, per = %q, tokens = %d)", r.limit.Count, r.limit.Per, r.limit.Tokens.Tokens)
	}
	return fmt.Sprintf("rate_limit(%d, per = %q)", r.limit.Count, r.limit.Per)
}

func rateLimitFunc() *script.Builtin {
	const doc = "Returns a limit that all the tasks and agents that hold it share, also across runs. " +
		"No window of time, wherever it starts, sees more calls than the limit."
	return script.Func("rate_limit", doc, newRateLimit,
		script.Required("count", "How many calls may begin in a window."),
		script.Optional("per", starlark.String("1m"), "The length of the window."),
		optional("tokens", "How many tokens the model requests that begin in a window may take."))
}

func newRateLimit(t *script.Thread, args *script.Args) (starlark.Value, error) {
	made := &rateLimit{limit: engine.RateLimit{Count: args.Int("count", 1), Per: positiveDuration(args, "per")}}
	if args.Has("tokens") {
		made.limit.Tokens = engine.NewTokenLimit(args.Int("tokens", 1), made.limit.Per)
	}
	if r := runnerOf(t); r.call == nil && r.env.Tape != nil {
		r.runtime.rateLimits = append(r.runtime.rateLimits, &made.limit)
	}
	return made, nil
}

// rateLimitArg returns nil if the parameter was left out.
func rateLimitArg(args *script.Args, param string) *engine.RateLimit {
	if r := script.As[*rateLimit](args, param, "rate_limit(count, per)"); r != nil {
		return &r.limit
	}
	return nil
}

// positiveDuration reads a duration that, if it is given, cannot be zero.
func positiveDuration(args *script.Args, param string) time.Duration {
	d := args.Duration(param)
	if d == 0 && args.Has(param) {
		args.Reject(param, errors.New("want a duration above zero"))
	}
	return d
}
