// Package time is the time module: Starlark's times and durations, on the run's clock.
package time

import (
	"fmt"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Module returns the time module.
func Module() *script.Module {
	zero := starlark.MakeInt(0)
	one := starlark.MakeInt(1)
	location := script.Optional("location", starlark.String("UTC"),
		"A time zone, such as `\"Europe/Paris\"` or `\"Local\"`.")
	module := script.NewModule("time",
		"Times and durations. The constants `nanosecond`, `microsecond`, `millisecond`, `second`, "+
			"`minute` and `hour` are durations.",
		script.Func("time.now", "Returns the current time.", effect.Listed("time.now", "", now)),
		script.Func("time.sleep", "Waits, while other branches go on. Cancellation ends the wait.", sleep,
			script.Required("duration", "Seconds, a duration, or text such as `\"1m30s\"`.")),
		script.Func("time.time", "Returns the time with the given parts. A date that does not exist is an error.",
			fromParts,
			script.Required("year", "The year."),
			script.Optional("month", one, "From 1 to 12."),
			script.Optional("day", one, "The day of the month, from 1."),
			script.Optional("hour", zero, "From 0 to 23."),
			script.Optional("minute", zero, "From 0 to 59."),
			script.Optional("second", zero, "From 0 to 59."),
			script.Optional("nanosecond", zero, "The fraction of the second."),
			location),
		script.Func("time.from_timestamp", "Returns the time, in UTC, that lies so long after the start of 1970.",
			fromTimestamp,
			script.Required("sec", "Whole seconds."),
			script.Optional("nsec", zero, "Further nanoseconds.")),
		script.Func("time.parse_time", "Reads a time from text.", parseTime,
			script.Required("x", "The text."),
			script.Optional("format", starlark.String(time.RFC3339),
				"How the text would spell 15:04:05 on Monday, 2 January 2006, as in `\"2006-01-02\"`."),
			location),
		script.Func("time.parse_duration", "Reads a duration from text.", parseDuration,
			script.Required("d", "Text such as `\"1h30m\"` or `\"-250ms\"`.")),
		script.Func("time.is_valid_timezone", "Reports whether this machine knows a time zone.", isValidTimezone,
			script.Required("loc", "A name such as `\"Europe/Paris\"`.")),
	)
	for _, unit := range []string{"nanosecond", "microsecond", "millisecond", "second", "minute", "hour"} {
		module.With(unit, startime.Module.Members[unit])
	}
	return module
}

func now(t *script.Thread, _ *script.Args) (starlark.Value, error) {
	return startime.Time(effect.Of(t).Clock.Now()), nil
}

func sleep(t *script.Thread, args *script.Args) (_ starlark.Value, err error) {
	d := args.Duration("duration")
	if err := args.Err(); err != nil {
		return nil, err
	}
	t.Blocking(func() { err = effect.Of(t).Clock.Sleep(t.Context(), d) })
	return starlark.None, err
}

func fromParts(_ *script.Thread, args *script.Args) (starlark.Value, error) {
	year := args.Int("year", 0)
	month := time.Month(args.Int("month", 1))
	day := args.Int("day", 1)
	hour := args.Int("hour", 0)
	minute := args.Int("minute", 0)
	second := args.Int("second", 0)
	nanosecond := args.Int("nanosecond", 0)
	// time.Date carries a part that is out of range into the next.
	u := time.Date(year, month, day, hour, minute, second, nanosecond, time.UTC)
	sameDate := u.Month() == month && u.Day() == day
	sameTime := u.Hour() == hour && u.Minute() == minute && u.Second() == second && u.Nanosecond() == nanosecond
	if !sameDate || !sameTime {
		args.Errorf("there is no time %04d-%02d-%02d %02d:%02d:%02d.%09d",
			year, month, day, hour, minute, second, nanosecond)
	}
	return startime.Time(time.Date(year, month, day, hour, minute, second, nanosecond, location(args))), nil
}

func fromTimestamp(_ *script.Thread, args *script.Args) (starlark.Value, error) {
	var sec, nsec int64
	args.Reject("sec", starlark.AsInt(args.Value("sec"), &sec))
	args.Reject("nsec", starlark.AsInt(args.Value("nsec"), &nsec))
	return startime.Time(time.Unix(sec, nsec).UTC()), nil
}

func parseTime(_ *script.Thread, args *script.Args) (starlark.Value, error) {
	text := args.String("x")
	format := args.String("format")
	parsed, err := time.ParseInLocation(format, text, location(args))
	if err != nil {
		return nil, fmt.Errorf(`time.parse_time: %w (a format spells 15:04:05 on 2 January 2006, as in "2006-01-02")`,
			err)
	}
	return startime.Time(parsed), nil
}

func parseDuration(_ *script.Thread, args *script.Args) (starlark.Value, error) {
	d, err := time.ParseDuration(args.String("d"))
	args.Reject("d", err)
	return startime.Duration(d), nil
}

func isValidTimezone(_ *script.Thread, args *script.Args) (starlark.Value, error) {
	_, err := time.LoadLocation(args.String("loc"))
	return starlark.Bool(err == nil), nil
}

func location(args *script.Args) *time.Location {
	zone, err := time.LoadLocation(args.String("location"))
	args.Reject("location", err)
	if err != nil {
		return time.UTC
	}
	return zone
}
