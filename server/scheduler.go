package server

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
)

// The prefixes of the keys by which triggers start a run only once.
const (
	scheduleKey = "schedule:"
	webhookKey  = "webhook:"
)

// lateness is how long after its time a run with catch_up = "none" still starts.
const lateness = time.Minute

// A scheduler starts the runs of schedules.
//
// A run's key holds its wall time, so that the store refuses a second. Only then does
// the store note how far the schedule has come. A crash between the two loses nothing.
type scheduler struct {
	server *Server

	mu        sync.Mutex
	paused    map[string]bool        // by workflow
	timelines map[string][]*timeline // by workflow
	firing    map[string]bool        // the workflows that a goroutine is starting runs of
	problems  map[string]string      // why a schedule is held up, by workflow
}

// A timeline is how far one schedule has come.
type timeline struct {
	*schedule
	// through is the wall time up to which all are dealt with.
	through time.Time
	failed  failedStart
}

// A failedStart is the latest try at a run that did not start.
type failedStart struct {
	wall    time.Time
	problem string
	// retry is when to try again. It is zero if a try costs nothing, as for a script that is known not to load.
	retry time.Time
}

func newScheduler(s *Server) (*scheduler, error) {
	c := &scheduler{
		server:    s,
		timelines: map[string][]*timeline{},
		firing:    map[string]bool{},
		problems:  map[string]string{},
	}
	var err error
	c.paused, err = s.store.Paused(s.owner)
	if err != nil {
		return nil, err
	}
	stored, err := s.store.Schedules(s.owner)
	for _, row := range stored {
		// These stand in until the script has loaded, so that one which no longer does is missed.
		if parsed, err := parseSchedule(starflow.Trigger{Cron: row.Cron, Zone: row.Zone}); err == nil {
			t := &timeline{schedule: parsed, through: row.Through}
			c.timelines[row.Workflow] = append(c.timelines[row.Workflow], t)
		}
	}
	return c, err
}

// tick starts the runs that are due, each workflow's in a goroutine of its own.
func (c *scheduler) tick(now time.Time) {
	workflows := c.server.catalog.known()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range workflows {
		v := w.latest.Load()
		if v == nil || c.paused[w.name] || c.firing[w.name] || !c.needsWork(w.name, v, now) {
			continue
		}
		c.firing[w.name] = true
		c.server.background.Go(func() {
			c.server.warn(c.advance(w, now), "a schedule is held up", "workflow", w.name)
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.firing, w.name)
		})
	}
}

// needsWork must be called with mu held.
func (c *scheduler) needsWork(name string, v *version, now time.Time) bool {
	timelines := c.timelines[name]
	isSame := func(t *timeline, s *schedule) bool { return t.Trigger == s.Trigger }
	if v.err == nil && !slices.EqualFunc(timelines, v.schedules, isSame) {
		return true
	}
	return slices.ContainsFunc(timelines, func(t *timeline) bool { return !t.due(t.through, now).IsZero() })
}

// advance brings a workflow's timelines in line with its script and with the clock.
func (c *scheduler) advance(w *workflow, now time.Time) error {
	v := w.refresh()
	c.mu.Lock()
	before := c.timelines[w.name]
	c.mu.Unlock()

	var timelines []*timeline
	for _, t := range before {
		timelines = append(timelines, new(*t))
	}
	if v.err == nil {
		timelines = carryOver(before, v.schedules, now)
	}
	var problem string
	for _, t := range timelines {
		problem = cmp.Or(c.fire(w, v, t, now), problem)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.paused[w.name] {
		return nil
	}
	c.timelines[w.name] = timelines
	if c.problems[w.name] != problem {
		c.problems[w.name] = problem
		c.server.changes.send()
	}
	isSame := func(a, b *timeline) bool { return a.Trigger == b.Trigger && a.through.Equal(b.through) }
	if slices.EqualFunc(before, timelines, isSame) {
		return nil
	}
	var rows []journal.Schedule
	for _, t := range timelines {
		rows = append(rows, journal.Schedule{Cron: t.Cron, Zone: t.Zone, Through: t.through})
	}
	return c.server.store.SetSchedules(c.server.owner, w.name, rows)
}

// carryOver returns a timeline for each schedule. That of a new one begins now.
func carryOver(before []*timeline, schedules []*schedule, now time.Time) []*timeline {
	var timelines []*timeline
	for _, s := range schedules {
		t := &timeline{schedule: s, through: s.reached(now)}
		for _, earlier := range before {
			if earlier.Cron == s.Cron && earlier.Zone == s.Zone {
				t.through = earlier.through
				t.failed = earlier.failed
			}
		}
		timelines = append(timelines, t)
	}
	return timelines
}

// fire starts the run that is due on a timeline, if any. A time for which none can start stays due.
func (c *scheduler) fire(w *workflow, v *version, t *timeline, now time.Time) (problem string) {
	s := c.server
	wall := t.due(t.through, now)
	if wall.IsZero() {
		return ""
	}
	digest := sha256.Sum256([]byte(w.name + "\n" + t.Cron + "\n" + t.Zone))
	prefix := fmt.Sprintf("%s%x:", scheduleKey, digest[:6])
	earlier, err := s.store.UnfinishedWithKey(s.owner, prefix)
	if t.CatchUp == "none" && (earlier != "" || now.Sub(t.instant(wall)) > lateness) {
		t.through = wall
		return ""
	}
	when := t.instant(wall).Format(time.RFC3339)
	if earlier != "" {
		return fmt.Sprintf("the run for %s waits until run %s has ended", when, earlier)
	}
	if wall.Equal(t.failed.wall) && now.Before(t.failed.retry) {
		return t.failed.problem
	}
	if err == nil {
		_, err = s.runner.start(w, v, start{
			key:       prefix + wall.Format("2006-01-02T15:04:05"),
			variables: func(*starflow.Program) (map[string]any, error) { return v.scheduledTime(when), nil },
		})
	}
	if _, isDuplicate := errors.AsType[*journal.DuplicateError](err); err == nil || isDuplicate {
		t.through = wall
		return ""
	}
	if errors.Is(err, errShuttingDown) {
		return ""
	}
	if !wall.Equal(t.failed.wall) {
		s.warn(err, "a schedule could not start its run", "workflow", w.name, "time", when)
		s.notifier.notStarted(w.name, "schedule", err)
	}
	t.failed = failedStart{wall: wall, problem: fmt.Sprintf("the run for %s could not start: %v", when, err)}
	if v.err == nil && statusOf(err) == http.StatusUnprocessableEntity {
		t.failed.retry = now.Add(retryAfter)
	}
	return t.failed.problem
}

// scheduledTime returns the variables of a scheduled run.
func (v *version) scheduledTime(when string) map[string]any {
	if slices.ContainsFunc(v.params, func(p starflow.Param) bool { return p.Name == varScheduledTime }) {
		return map[string]any{varScheduledTime: when}
	}
	return nil
}

// state returns whether a workflow's schedules are paused, and why one of them is held up, or "".
func (c *scheduler) state(name string) (paused bool, problem string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.paused[name], c.problems[name]
}

// pause forgets how far the schedules have come, so that no time of the pause is made up for.
func (c *scheduler) pause(name string, paused bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.paused[name] == paused {
		return nil
	}
	if err := c.server.store.Pause(c.server.owner, name, paused); err != nil {
		return err
	}
	c.paused[name] = paused
	delete(c.timelines, name)
	delete(c.problems, name)
	return nil
}
