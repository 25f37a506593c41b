package server

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"github.com/starflow-lang/starflow"
)

// A schedule is matched against what a clock on the wall of its zone shows. Such a
// wall time is held as a [time.Time] in UTC, where no hour is skipped or repeated.
// It is due once that clock has first reached or passed it. So a time that a change
// of the clocks skips is due at the change, and one that it repeats only the first time.
type schedule struct {
	starflow.Trigger
	spec *cron.SpecSchedule
	zone *time.Location
}

// varScheduledTime is the variable in which a workflow may ask for the time that its run is for.
const varScheduledTime = "scheduled_time"

// CheckTriggers says why a server would refuse a workflow's schedules, or returns nil.
func CheckTriggers(w *starflow.Workflow) error {
	_, err := parseSchedules(w)
	return err
}

func parseSchedules(w *starflow.Workflow) ([]*schedule, error) {
	required := slices.IndexFunc(w.Params, func(p starflow.Param) bool { return p.Required && p.Name != varScheduledTime })
	var schedules []*schedule
	for _, trigger := range w.Triggers {
		if trigger.Cron == "" {
			continue
		}
		parsed, err := parseSchedule(trigger)
		if err == nil && required >= 0 {
			err = fmt.Errorf("it cannot supply the variable %s: give that a default", w.Params[required].Name)
		}
		if err != nil {
			return nil, fmt.Errorf("schedule(%q): %w", trigger.Cron, err)
		}
		schedules = append(schedules, parsed)
	}
	return schedules, nil
}

func parseSchedule(trigger starflow.Trigger) (*schedule, error) {
	zone, err := time.LoadLocation(trigger.Zone)
	if err != nil || trigger.Zone == "" {
		return nil, fmt.Errorf(`there is no time zone %q: want a name such as "Europe/Berlin"`, trigger.Zone)
	}
	if strings.Contains(trigger.Cron, "=") {
		return nil, errors.New("give the time zone as tz")
	}
	const fields = cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor
	parsed, err := cron.MustNewParser(fields | cron.DowOrDom | cron.StepWildcard).Parse(trigger.Cron)
	if err != nil {
		return nil, err
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("it names no times")
	}
	s := &schedule{Trigger: trigger, spec: new(*spec), zone: zone}
	s.spec.Location = time.UTC
	s.spec.MaxSearchYears = 30 // The 29th of February can be eight years away, and a fifth Monday in it 28.
	if s.after(s.reached(time.Now())).IsZero() {
		return nil, errors.New("no date matches it")
	}
	return s, nil
}

// after returns the first matching wall time after another, or the zero time.
func (s *schedule) after(wall time.Time) time.Time { return s.spec.Next(wall) }

// reached returns the latest wall time that the zone's clock has shown by an instant.
func (s *schedule) reached(instant time.Time) time.Time {
	local := instant.In(s.zone)
	wall := wallTime(local)
	if changed, _ := local.ZoneBounds(); !changed.IsZero() {
		if beforeChange := wallTime(changed.Add(-time.Second)); beforeChange.After(wall) {
			return beforeChange
		}
	}
	return wall
}

func wallTime(local time.Time) time.Time {
	_, offset := local.Zone()
	return time.Unix(local.Unix()+int64(offset), 0).UTC()
}

// instant returns when a wall time is due.
func (s *schedule) instant(wall time.Time) time.Time {
	const day = 24 * 60 * 60 // No zone is further from UTC.
	earliest := wall.Unix() - day
	seconds := sort.Search(2*day, func(i int) bool { return !s.reached(time.Unix(earliest+int64(i), 0)).Before(wall) })
	return time.Unix(earliest+int64(seconds), 0).In(s.zone)
}

// due returns the wall time to run now, given that all up to through are dealt with.
// It is zero if there is none.
func (s *schedule) due(through, now time.Time) time.Time {
	reached := s.reached(now)
	first := s.after(through)
	switch {
	case first.IsZero() || first.After(reached):
		return time.Time{}
	case s.CatchUp == "all":
		return first
	}
	// The latest is the first that has no other after it.
	span := int(reached.Unix() - through.Unix())
	isLast := func(i int) bool {
		next := s.after(time.Unix(through.Unix()+int64(i), 0).UTC())
		return next.IsZero() || next.After(reached)
	}
	return time.Unix(through.Unix()+int64(sort.Search(span, isLast)), 0).UTC()
}

// upcoming returns the next few instants at which the schedule is due.
func (s *schedule) upcoming(now time.Time, count int) []time.Time {
	var instants []time.Time
	for len(instants) < count {
		wall := s.after(s.reached(now))
		if wall.IsZero() {
			break
		}
		now = s.instant(wall)
		instants = append(instants, now)
	}
	return instants
}
