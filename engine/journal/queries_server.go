package journal

import (
	"database/sql"
	"encoding/json"
	"math"
	"slices"
	"time"
)

// This file goes on from queries.go, with the queries that a server needs.

// A Filter picks runs. A zero field picks all.
type Filter struct {
	// Stem is the name of the script's file, without its folder and its extension.
	Stem   string
	Status Status
	// Before is the id of a run. Only older ones are picked.
	Before string
}

// Find returns the runs that a filter picks, newest first: at most limit of them, if that is above zero.
func (s *Store) Find(f Filter, limit int) ([]Run, error) {
	before := int64(math.MaxInt64)
	if f.Before != "" {
		run, err := s.Get(f.Before)
		if err != nil {
			return nil, err
		}
		before = run.number
	}
	const picked = `WHERE number < ?1 AND (?2 = '' OR
		substr('/' || script, -length(?2) - 6) IN ('/' || ?2 || '.star', '/' || ?2 || '.yaml') OR
		substr('/' || script, -length(?2) - 5) = '/' || ?2 || '.yml') `
	if f.Status != Running && f.Status != Interrupted {
		return s.settleAll(s.selectRuns(picked+"AND ?3 IN ('', status) ORDER BY number DESC LIMIT ?4",
			before, f.Stem, string(f.Status), noLimitIfZero(limit)))
	}
	// Only their locks tell these two apart.
	runs, err := s.settleAll(s.selectRuns(picked+"AND status = 'running' ORDER BY number DESC", before, f.Stem))
	runs = slices.DeleteFunc(runs, func(run Run) bool { return run.Status != f.Status })
	if limit > 0 && len(runs) > limit {
		runs = runs[:limit]
	}
	return runs, err
}

// Ready is [Store.Due] without the runs of some scripts, and without those that have some ids.
// A killed run among the latter keeps its lock, since the caller is about to go on with it.
func (s *Store) Ready(owner string, at time.Time, exceptScripts, exceptIDs []string, limit int) ([]Run, error) {
	if err := s.freeLocks("", exceptIDs...); err != nil {
		return nil, err
	}
	scripts, _ := json.Marshal(append([]string{}, exceptScripts...)) // They are plain data.
	ids, _ := json.Marshal(append([]string{}, exceptIDs...))
	return s.selectRuns(`WHERE owner = ? AND due <= ? AND script NOT IN (SELECT value FROM json_each(?))
		AND id NOT IN (SELECT value FROM json_each(?)) ORDER BY due LIMIT ?`,
		owner, at.UnixMicro(), string(scripts), string(ids), noLimitIfZero(limit))
}

// CountDue counts an owner's runs of a script that are due now.
func (s *Store) CountDue(owner, script string) (count int, err error) {
	err = s.read(func(t *transaction) {
		t.each(into(&count), "SELECT count(*) FROM runs WHERE owner = ? AND due <= ? AND script = ?", owner, now(), script)
	})
	return count, err
}

// OwingCleanup returns the runs of an owner for which [Run.OwesCleanup] is true.
func (s *Store) OwingCleanup(owner string) ([]Run, error) {
	return s.selectRuns("WHERE status = 'cancelled' AND reason = ? AND owner = ?", reasonCleanupOwed, owner)
}

// UnfinishedWithKey returns the id of a run of an owner whose key starts with
// prefix, and that is running, interrupted or waiting. It is "" if there is none.
func (s *Store) UnfinishedWithKey(owner, prefix string) (id string, err error) {
	err = s.read(func(t *transaction) {
		t.each(into(&id), `SELECT id FROM runs INDEXED BY keys WHERE key <> '' AND key >= ?1 AND key < ?1 || char(1114111)
			AND owner = ?2 AND status IN ('running', 'waiting') ORDER BY key DESC LIMIT 1`, prefix, owner)
	})
	return id, err
}

// A Schedule is how far a server has come with one schedule of a workflow.
type Schedule struct {
	Workflow, Cron, Zone string
	// Through is the latest time that is dealt with, as the zone's clocks showed it. It is given in UTC.
	Through time.Time
}

// Schedules returns those of an owner.
func (s *Store) Schedules(owner string) (schedules []Schedule, err error) {
	scan := func(rows *sql.Rows) error {
		var one Schedule
		var through int64
		err := rows.Scan(&one.Workflow, &one.Cron, &one.Zone, &through)
		one.Through = timeOf(through).UTC()
		schedules = append(schedules, one)
		return err
	}
	err = s.read(func(t *transaction) {
		t.each(scan, "SELECT workflow, cron, zone, through FROM schedules WHERE owner = ?", owner)
	})
	return schedules, err
}

// SetSchedules replaces those of one workflow. Their own field Workflow is ignored.
func (s *Store) SetSchedules(owner, workflow string, schedules []Schedule) error {
	return s.write(func(t *transaction) {
		t.exec("DELETE FROM schedules WHERE owner = ? AND workflow = ?", owner, workflow)
		for _, one := range schedules {
			t.exec("INSERT INTO schedules (owner, workflow, cron, zone, through) VALUES (?, ?, ?, ?, ?)",
				owner, workflow, one.Cron, one.Zone, one.Through.UnixMicro())
		}
	})
}

// Paused returns the workflows of an owner whose schedules are paused.
func (s *Store) Paused(owner string) (map[string]bool, error) {
	paused := map[string]bool{}
	scan := func(rows *sql.Rows) error {
		var workflow string
		err := rows.Scan(&workflow)
		paused[workflow] = true
		return err
	}
	err := s.read(func(t *transaction) { t.each(scan, "SELECT workflow FROM pauses WHERE owner = ?", owner) })
	return paused, err
}

// Pause notes whether a workflow's schedules are paused, and forgets how far they have come.
func (s *Store) Pause(owner, workflow string, paused bool) error {
	return s.write(func(t *transaction) {
		t.exec("DELETE FROM schedules WHERE owner = ? AND workflow = ?", owner, workflow)
		t.exec("DELETE FROM pauses WHERE owner = ? AND workflow = ?", owner, workflow)
		if paused {
			t.exec("INSERT INTO pauses (owner, workflow) VALUES (?, ?)", owner, workflow)
		}
	})
}

func (s *Store) insertToken(name string, role Role, digest []byte) (added bool, err error) {
	err = s.write(func(t *transaction) {
		added = t.exec("INSERT OR IGNORE INTO tokens (name, role, digest, created) VALUES (?, ?, ?, ?)",
			name, string(role), digest, now()) > 0
	})
	return added, err
}

func (s *Store) selectTokens(clauses string, args ...any) (tokens []Token, err error) {
	scan := func(rows *sql.Rows) error {
		var token Token
		var created int64
		err := rows.Scan(&token.Name, (*string)(&token.Role), &created)
		token.Created = timeOf(created)
		tokens = append(tokens, token)
		return err
	}
	err = s.read(func(t *transaction) { t.each(scan, "SELECT name, role, created FROM tokens "+clauses, args...) })
	return tokens, err
}

func (s *Store) deleteToken(name string) (removed bool, err error) {
	err = s.write(func(t *transaction) { removed = t.exec("DELETE FROM tokens WHERE name = ?", name) > 0 })
	return removed, err
}
