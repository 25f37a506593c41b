package cli

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
)

// Bounds holds the flags that bound a run's time, concurrency and tokens.
type Bounds struct {
	Timeout     Duration
	MaxParallel uint
	MaxTokens   int
}

// AddFlags defines --timeout, --max-parallel and --max-tokens.
func (b *Bounds) AddFlags(flags *pflag.FlagSet) {
	flags.Var(&b.Timeout, "timeout", "halt the run as failed after this long, such as 90 or 1m30s")
	flags.UintVar(&b.MaxParallel, "max-parallel", 0, "the most `tasks` that run at once, over all depths")
	flags.Func("max-tokens", "halt the run once its model calls pass this many `tokens`", setCount(&b.MaxTokens))
}

// Options returns the bounds as options.
func (b *Bounds) Options() []starflow.Option {
	return []starflow.Option{
		starflow.Timeout(time.Duration(b.Timeout)),
		starflow.MaxParallel(int(min(b.MaxParallel, 1<<30))),
		starflow.MaxTokens(b.MaxTokens),
	}
}

// Duration is a flag that holds seconds, or text such as 1m30s.
type Duration time.Duration

func (d *Duration) Type() string { return "duration" }

func (d *Duration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *Duration) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed <= 0 {
		return errors.New("want seconds above zero, or text such as 1m30s")
	}
	*d = Duration(parsed)
	return nil
}
