package journal

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"time"

	"github.com/starflow-lang/starflow/engine"
)

// Status is where a run, a task or an attempt stands.
type Status string

// The statuses. What was Running when its process died is Interrupted. Only a
// task can be Skipped.
const (
	Running     Status = "running"
	Interrupted Status = "interrupted"
	Completed   Status = "completed"
	Failed      Status = "failed"
	Cancelled   Status = "cancelled"
	Waiting     Status = "waiting"
	Skipped     Status = "skipped"
)

// Last stands for the newest run wherever a run's id is wanted.
const Last = "last"

// A Run sums up a recorded run. Secrets are masked in it.
type Run struct {
	ID       string `json:"run_id"`
	Status   Status `json:"status"`
	Workflow string `json:"workflow"`
	Script   string `json:"script"`
	// ByScript says that the script called start(), so the run cannot be resumed.
	ByScript bool      `json:"by_script"`
	Started  time.Time `json:"started"`
	// Ended is zero while the run is Running or Interrupted. Reason, Failures and
	// Usage are as of its last end.
	Ended    time.Time    `json:"ended,omitzero"`
	Reason   string       `json:"failure_reason,omitempty"`
	Failures int          `json:"failures"`
	Usage    engine.Usage `json:"usage"`

	number   int64
	sessions int
}

const selectRuns = "SELECT number, id, workflow, script, by_script, status, sessions, started, updated, reason, failures, " +
	"prompt_tokens, completion_tokens, total_tokens FROM runs "

func queryRuns(t *session, clauses string, args ...any) (runs []Run) {
	var run Run
	var started, updated int64
	scan := into(&run.number, &run.ID, &run.Workflow, &run.Script, &run.ByScript, (*string)(&run.Status), &run.sessions, &started, &updated,
		&run.Reason, &run.Failures, &run.Usage.PromptTokens, &run.Usage.CompletionTokens, &run.Usage.TotalTokens)
	t.each(func(rows *sql.Rows) error {
		err := scan(rows)
		if run.Started, run.Ended = timeOf(started), timeOf(updated); run.Status == Running {
			run.Ended = time.Time{}
		}
		runs = append(runs, run)
		return err
	}, selectRuns+clauses, args...)
	return runs
}

// findRun does not tell Running from Interrupted.
func findRun(t *session, id string) (run Run, found bool) {
	var runs []Run
	if id == Last {
		runs = queryRuns(t, "ORDER BY number DESC LIMIT 1")
	} else {
		runs = queryRuns(t, "WHERE id = ?", id)
	}
	if len(runs) == 0 {
		return Run{}, false
	}
	return runs[0], true
}

func (s *Store) notFound(id string) error {
	if id == Last {
		return fmt.Errorf("%w: the store in %s has no runs", ErrNotFound, s.folder)
	}
	return fmt.Errorf("%w: the store in %s has no run %q", ErrNotFound, s.folder, id)
}

// settle finds out whether a run that is stored as Running still is.
func (s *Store) settle(run *Run) error {
	for run.Status == Running {
		for _, lock := range []string{run.ID, supervisor(run.ID)} {
			if held, err := s.isHeld(lock); held || err != nil {
				return err
			}
		}
		// It may have ended, or even been resumed, since its row was read.
		var latest Run
		found := false
		if err := s.read(func(t *session) { latest, found = findRun(t, run.ID) }); err != nil {
			return err
		}
		if !found || latest.Status == Running && latest.sessions == run.sessions {
			run.Status = Interrupted
		} else {
			*run = latest
		}
	}
	return nil
}

// Get returns the run with that id, or the newest for [Last].
func (s *Store) Get(id string) (run Run, err error) {
	found := false
	if err := s.read(func(t *session) { run, found = findRun(t, id) }); err != nil {
		return Run{}, err
	} else if !found {
		return Run{}, s.notFound(id)
	}
	err = s.settle(&run)
	return run, err
}

// List returns the runs, newest first: at most limit of them, if that is above zero.
func (s *Store) List(limit int) ([]Run, error) {
	if limit <= 0 {
		limit = -1
	}
	return s.list("ORDER BY number DESC LIMIT ?", limit)
}

func (s *Store) list(clauses string, args ...any) (runs []Run, err error) {
	err = s.read(func(t *session) { runs = queryRuns(t, clauses, args...) })
	for i := 0; i < len(runs) && err == nil; i++ {
		err = s.settle(&runs[i])
	}
	return runs, err
}

// Wait returns the run once it is no longer Running, or as it is when ctx ends.
func (s *Store) Wait(ctx context.Context, id string) (Run, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, tick) {
		run, err := s.Get(id)
		if err != nil || run.Status != Running {
			return run, err
		}
		if id, err = run.ID, (engine.WallClock{}).Sleep(ctx, pause); err != nil {
			return run, err
		}
	}
}

// Cancel cancels a run, in whichever process, and waits until it has ended. One
// that is Waiting or Interrupted is only marked, and its cleanup does not run.
func (s *Store) Cancel(ctx context.Context, id string) (Run, error) {
	run, err := s.Get(id)
	switch {
	case err != nil || run.Status == Cancelled:
		return run, err
	case run.Status == Completed || run.Status == Failed:
		return run, fmt.Errorf("run %s has already %s", run.ID, run.Status)
	case run.Status == Running:
		if err := os.WriteFile(s.cancelFile(run.ID), nil, 0o600); err != nil {
			return run, s.explain("write to", err)
		}
		if run, err = s.Wait(ctx, run.ID); err == nil && run.Status == Interrupted {
			return s.Cancel(ctx, run.ID)
		}
		return run, err
	}
	err = s.write(func(t *session) {
		t.exec("UPDATE runs SET status = ?, updated = ?, reason = 'the run was cancelled' WHERE number = ? AND sessions = ?",
			string(Cancelled), now(), run.number, run.sessions)
	})
	if err != nil {
		return run, err
	}
	return s.Cancel(ctx, run.ID) // a resume may have come between
}
