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

// Bounds holds the flags that bound a run's time, concurrency and spending.
type Bounds struct {
	Timeout     Duration
	MaxParallel uint
	MaxTokens   int
	MaxCost     float64
	// Cache is nil unless replies are reused, and zero for those of any age.
	Cache *time.Duration
}

// AddFlags defines --timeout, --max-parallel, --max-tokens, --max-cost and --cache.
func (b *Bounds) AddFlags(flags *pflag.FlagSet) {
	flags.Var(&b.Timeout, "timeout", "halt the run as failed after this long, such as 90 or 1m30s")
	flags.UintVar(&b.MaxParallel, "max-parallel", 0, "the most `tasks` that run at once, over all depths")
	flags.Func("max-tokens", "start no model call once this many `tokens` are spent", SetCount(&b.MaxTokens))
	flags.Func("max-cost", "start no model call once this many `dollars` are spent, or none for no limit", b.setMaxCost)
	flags.Func("cache", "reuse the replies of earlier runs; --cache=7d takes only those up to that `age`", b.setCache)
	flags.Lookup("cache").NoOptDefVal = "true"
}

func (b *Bounds) setMaxCost(text string) error {
	b.MaxCost = 0
	if text == "none" {
		return nil
	}
	dollars, err := strconv.ParseFloat(strings.TrimPrefix(text, "$"), 64)
	if err != nil || !(dollars > 0) || math.IsInf(dollars, 0) {
		return errors.New("want dollars above zero, such as 40 or 0.50, or none")
	}
	b.MaxCost = dollars
	return nil
}

func (b *Bounds) setCache(text string) error {
	switch text {
	case "true":
		b.Cache = new(time.Duration)
		return nil
	case "false":
		b.Cache = nil
		return nil
	}
	age, err := ParseAge(text)
	b.Cache = &age
	return err
}

// Options returns the bounds as options.
func (b *Bounds) Options() []starflow.Option {
	options := []starflow.Option{
		starflow.Timeout(time.Duration(b.Timeout)),
		starflow.MaxParallel(int(min(b.MaxParallel, 1<<30))),
		starflow.MaxTokens(b.MaxTokens),
		starflow.MaxCost(b.MaxCost),
	}
	if b.Cache != nil {
		options = append(options, starflow.CacheReplies(*b.Cache))
	}
	return options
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

// ParseAge reads a duration, or a number of days such as 30d. It never returns
// zero, which would mean no limit.
func ParseAge(text string) (time.Duration, error) {
	const (
		day     = 24 * time.Hour
		maxDays = 100_000 // More would overflow a Duration.
	)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseFloat(number, 64)
		if err == nil && days >= 0 {
			return max(time.Duration(min(days, maxDays)*float64(day)), 1), nil
		}
	}
	age, err := time.ParseDuration(text)
	if err != nil || age < 0 {
		return 0, fmt.Errorf("got %q, want an age such as 30d, 12h or 90m", text)
	}
	return max(age, 1), nil
}
