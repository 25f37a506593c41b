package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
)

// A sandboxed script can wait for nothing outside, so it gets less time than a Go host's.
const (
	sandboxTime  = time.Minute
	sandboxGrace = 2 * time.Second
)

// AddLimitFlags defines the flags that change a script's limits.
func (a *Access) AddLimitFlags(flags *pflag.FlagSet) {
	l, usual := &a.Limits, starflow.Limits{}.OrDefaults()
	flags.Func("max-tasks", fmt.Sprintf("the most `tasks` in one run (default %d)", usual.Tasks), setCount(&l.Tasks))
	flags.Func("max-steps", fmt.Sprintf("the most Starlark `instructions` in one call or top level (default %d)", usual.Steps), setCount(&l.Steps))
	flags.Func("max-call-depth", fmt.Sprintf("the most nested Starlark `calls` (default %d)", usual.CallDepth), setCount(&l.CallDepth))
	flags.Func("max-value-size", fmt.Sprintf("the most that one output or variable holds, as a `size` (default %dMiB)", usual.ValueSize>>20), setSize(&l.ValueSize))
	flags.Func("max-source-size", fmt.Sprintf("the most that one source file holds, as a `size` (default %dMiB)", usual.SourceSize>>20), setSize(&l.SourceSize))
}

// IsolateSandbox makes --sandbox, which flags must have, isolate the script too.
func (a *Access) IsolateSandbox(flags *pflag.FlagSet) {
	a.isolates = true
	flags.Lookup("sandbox").Usage = "run the script in a process of its own, with bounded memory and time, and grant it nothing but reading its folder"
	flags.Func("max-memory", "with --sandbox, the most memory that the script may use, as a `size` (default 1GiB)", setSize(&a.memory))
}

// AccessToInspect returns what the parsed flags of any command give a script that is only looked at.
func AccessToInspect(flags *pflag.FlagSet) *Access {
	a := &Access{isolates: true}
	a.Sandbox, _ = flags.GetBool("sandbox")
	return a
}

// isolation returns the options, if any, that put a script in a process of its own.
func (a *Access) isolation() ([]starflow.Option, error) {
	switch {
	case a.memory > 0 && !a.Sandbox:
		return nil, errors.New("--max-memory needs --sandbox: only a process of its own can bound a script's memory")
	case !a.isolates || !a.Sandbox:
		return nil, nil
	}
	limits := starflow.Isolation{Memory: a.memory, Deadline: sandboxTime, Grace: sandboxGrace}.OrDefaults()
	if limits.Transfer = limits.Memory; a.Timeout > 0 {
		limits.Deadline = max(a.Timeout, a.Timeout+sandboxGrace)
	}
	return []starflow.Option{starflow.Isolated(limits)}, nil
}

func setCount[T int | uint64](count *T) func(string) error {
	return func(text string) error {
		n, err := strconv.Atoi(text)
		if *count = T(n); err != nil || n <= 0 {
			return errors.New("want a whole number above zero")
		}
		return nil
	}
}

// setSize reads a number and its unit. 1KB, like 1KiB, is 1,024 bytes.
func setSize(bytes *int) func(string) error {
	return func(text string) error {
		number := strings.TrimRight(strings.ToUpper(text), "KMGTIB ")
		unit := strings.TrimSpace(strings.ToUpper(text)[len(number):])
		power := -1
		for i, prefix := range []string{"", "K", "M", "G", "T"} {
			if unit == prefix || unit == prefix+"B" || i > 0 && unit == prefix+"IB" {
				power = i
			}
		}
		n, err := strconv.ParseFloat(number, 64)
		if n *= math.Pow(1024, float64(power)); err != nil || power < 0 || !(n >= 1 && n < math.MaxInt/8) {
			return errors.New("want a size such as 512MiB or 2GB")
		}
		*bytes = int(n)
		return nil
	}
}
