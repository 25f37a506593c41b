// Package policytest is one table of every policy under every pair of nested
// patterns. Each host runs the same table, so that none can lose a policy.
package policytest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starflow-lang/starflow"
)

// A Host is what the table is run on.
type Host struct {
	// Execute runs the job's main workflow until it ends, and cancels it if ctx ends.
	Execute func(ctx context.Context, t *testing.T, job Job) Outcome
	// Timeout is for a host that cannot run inside a synctest bubble: how long
	// the table's timeouts are, in real time. Such a host must skip its backoffs,
	// whose lengths are then not checked. Zero asks for a bubble.
	Timeout time.Duration
}

// A Job is a script whose top level has no effects.
type Job struct {
	Source string
	// Functions are the Go functions that the script calls.
	Functions map[string]any
	// Folder is where the script must be allowed to write.
	Folder string
}

// An Outcome is what came of a job.
type Outcome struct {
	// JSON is the result, as run --json prints it.
	JSON []byte
	// History is how many attempts the run's history holds.
	History int
}

// Run runs the table on host.
func Run(t *testing.T, host Host) {
	for _, policy := range policies {
		t.Run(policy.name, func(t *testing.T) {
			t.Parallel()
			for _, outer := range patterns {
				for _, inner := range patterns {
					c := &nesting{host: host, policy: policy, outer: outer, inner: inner}
					t.Run(outer.name+"/"+inner.name, func(t *testing.T) {
						if host.Timeout == 0 {
							synctest.Test(t, c.run)
						} else {
							c.run(t)
						}
					})
				}
			}
		})
	}
}

// A nesting is one policy under one pair of patterns.
type nesting struct {
	host         Host
	policy       policy
	outer, inner pattern

	mu    sync.Mutex
	notes []string
}

func (c *nesting) run(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	functions := map[string]any{"note": c.note, "cancel": func() { cancel() }, "identity": identity}
	job := Job{Source: c.source(), Folder: t.TempDir(), Functions: functions}
	began := time.Now()
	outcome := c.host.Execute(ctx, t, job)
	if took := time.Since(began); c.host.Timeout == 0 && took != c.policy.takes {
		t.Errorf("took %s, want %s", took, c.policy.takes)
	}
	c.checkNotes(t)
	c.checkResult(t, outcome.JSON)
	if outcome.History != c.policy.history {
		t.Errorf("the history has %d attempts, want %d", outcome.History, c.policy.history)
	}
	if got, _ := os.ReadFile(filepath.Join(job.Folder, "out", "file.txt")); string(got) != c.policy.file {
		t.Errorf("out/file.txt holds %q, want %q", got, c.policy.file)
	}
	if t.Failed() {
		t.Logf("script:\n%s\nresult:\n%s", job.Source, outcome.JSON)
	}
}

func identity(ctx context.Context) string {
	return starflow.RunID(ctx) + " " + starflow.IdempotencyKey(ctx)
}

func (c *nesting) source() string {
	timeout := c.host.Timeout
	if timeout == 0 {
		timeout = time.Minute
	}
	return fmt.Sprintf(script, timeout.String(), c.outer.around, c.inner.around, c.policy.steps, c.policy.options)
}

func (c *nesting) note(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.notes = append(c.notes, text)
}

// checkNotes leaves order to the records, since branches may run in any.
func (c *nesting) checkNotes(t *testing.T) {
	p := c.policy
	want := append(strings.Fields(p.notes), "cleanup:"+p.status)
	if !p.halts {
		shared := p.shares
		if shared == "" || c.inner.ownVariables || c.outer.ownVariables {
			shared = "nothing"
		}
		want = append(want, "middle", "last:"+shared)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	slices.Sort(want)
	slices.Sort(c.notes)
	if !slices.Equal(c.notes, want) {
		t.Errorf("notes are %q, want %q", c.notes, want)
	}
}

type result struct {
	Status        string
	Output        *string
	FailureReason *string `json:"failure_reason"`
	Steps         []record
	Errors        []record
}

type record struct {
	Step, Path, Status, Error string
	Retries                   int
}

func (c *nesting) checkResult(t *testing.T, text []byte) {
	p := c.policy
	var got result
	if err := json.Unmarshal(text, &got); err != nil {
		t.Fatal(err)
	}
	if got.Status != p.status {
		t.Errorf("status is %s, want %s", got.Status, p.status)
	}
	halted := p.halts && p.status != "completed"
	switch {
	case halted != (got.FailureReason != nil):
		t.Errorf("failure_reason is set: %t, want %t", !halted, halted)
	case halted && p.status == "failed" && got.Output != nil:
		t.Errorf("output is %q, want None", *got.Output)
	case !halted:
		want := "last"
		if p.halts {
			want = "early"
		}
		if got.Output == nil || *got.Output != want {
			t.Errorf("output is not %q", want)
		}
	}
	var errs []string
	for _, e := range got.Errors {
		errs = append(errs, e.Error)
	}
	if !slices.EqualFunc(errs, p.errors, strings.Contains) {
		t.Errorf("errors are %q, want %q", errs, p.errors)
	}
	c.checkRecords(t, got.Steps)
}

func (c *nesting) checkRecords(t *testing.T, records []record) {
	p := c.policy
	want := strings.Fields(p.records)
	failed := strings.Contains(p.records, ":failed") || p.ownError
	undos := strings.Fields(p.undos)
	for i, around := range []pattern{c.inner, c.outer} {
		if around.ownVariables {
			want = append(want, undos...)
			undos = nil
		}
		if failed && around.iterates {
			want = append(want, "loop_0:failed")
		}
		if !p.halts {
			want = append(want, []string{"middle", "last"}[i])
		}
	}
	want = append(want, undos...)
	want = append(want, "cleanup")

	var got []string
	paths := map[string]bool{}
	for _, r := range records {
		text := r.Step
		if r.Status != "completed" {
			text += ":" + r.Status
		}
		if r.Retries > 0 {
			text += fmt.Sprint("+", r.Retries)
		}
		got = append(got, text)
		if paths[r.Path] {
			t.Errorf("two records have the path %s", r.Path)
		}
		paths[r.Path] = true
	}
	if !slices.Equal(got, want) {
		t.Errorf("records are %q, want %q", got, want)
	}
}
