package journal

import (
	"fmt"
	"os"
	"sync"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

// tick is how long a record of something without an effect may wait for its
// commit, and a request to cancel for its answer.
const tick = 50 * time.Millisecond

// A recording is this process's hold on a run.
type recording struct {
	id      string
	log     *logWriter
	values  *encoder
	replay  *replay // nil in a new run
	initial map[flowVariable]uint64

	filesRead filesRead

	spending   sync.Mutex
	spentSince engine.Usage // in a resumed run, by this process

	pruneDue      bool
	release       func()
	stop, stopped chan struct{}
}

type flowVariable struct {
	flow *engine.Step
	name string
}

// Begin implements [engine.Store].
func (s *Store) Begin(setup *engine.Setup) (engine.Recording, error) {
	id, secrets := setup.Options.RunID, setup.Secrets.Known
	stored, err := storeSetup(setup)
	if err != nil {
		return nil, fmt.Errorf("the run cannot be recorded: %w", err)
	}
	release, err := s.hold(id)
	if err != nil {
		return nil, err
	}
	var script string
	if len(setup.Sources) > 0 {
		script = setup.Sources[0].Name
	}
	var number, previous int64
	began := now()
	err = s.write(func(t *session) {
		t.each(into(&previous), "SELECT started FROM runs ORDER BY number DESC LIMIT 1")
		t.each(into(&number), "INSERT INTO runs (id, workflow, script, by_script, status, started, updated) VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING number",
			id, secrets.Mask(setup.Plan.Root.Name), secrets.Mask(script), setup.ByScript, string(Running), began, began)
		t.exec("INSERT INTO setups (run, flow, variables, notes, constants, sources, graph) VALUES (?, ?, ?, ?, ?, ?, ?)",
			number, stored.flow, stored.variables, stored.notes, stored.constants, stored.sources, stored.graph)
	})
	if err != nil {
		release()
		return nil, err
	}
	log := newLogWriter(s, number, 0, 0)
	log.add(recordStarted, record(nil).time(began))
	r := newRecording(setup, log, nil, release)
	r.pruneDue = isPruneDue(number, timeOf(previous), timeOf(began))
	return r, nil
}

func newRecording(setup *engine.Setup, log *logWriter, replay *replay, release func()) *recording {
	r := &recording{
		id: setup.Options.RunID, log: log, replay: replay, release: release, initial: map[flowVariable]uint64{},
		stop: make(chan struct{}), stopped: make(chan struct{}),
		values: &encoder{log: log, secrets: setup.Secrets.Known, stored: map[digest]int{}, recent: map[value.Identity]digest{}, secretsNamed: map[string]bool{}},
	}
	if replay != nil {
		r.values.stored = replay.digests
		for _, name := range replay.secrets {
			r.values.secretsNamed[name] = true
		}
	}
	r.values.noteSecrets()
	var room []byte
	for _, step := range setup.Plan.Steps {
		if step.Kind == engine.KindWorkflow {
			for _, param := range step.Workflow.Params {
				r.initial[flowVariable{step, param.Name}] = r.values.fingerprint(&room, param.Default)
			}
		}
	}
	for _, given := range setup.Options.Variables {
		r.initial[flowVariable{setup.Plan.Root, given.Key}] = r.values.fingerprint(&room, given.Value)
	}
	go r.attend(setup.Cancel)
	return r
}

// attend commits what has waited a tick, and passes on a request to cancel.
func (r *recording) attend(cancel func()) {
	const heartbeat = time.Hour // so that a long run is not old as soon as it is killed
	defer close(r.stopped)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	store, updated := r.log.store, time.Now()
	for {
		select {
		case <-r.stop:
			return
		case <-ticker.C:
		}
		_ = r.log.commitAll() // the log keeps its error
		if _, err := os.Stat(store.cancelFile(r.id)); err == nil {
			cancel()
		}
		if time.Since(updated) > heartbeat {
			updated = time.Now()
			_ = store.write(func(t *session) { t.exec("UPDATE runs SET updated = ? WHERE number = ?", now(), r.log.run) }) // the next will do
		}
	}
}

func (r *recording) Host(inner engine.Host) engine.Host { return &host{Host: inner, recording: r} }

func (r *recording) Spent() engine.Usage {
	if r.replay == nil {
		return engine.Usage{}
	}
	return r.replay.spent
}

func (r *recording) spend(usage engine.Usage) {
	r.spending.Lock()
	defer r.spending.Unlock()
	r.spentSince.Add(usage)
}

func (r *recording) End(result *engine.Result) error {
	if r.replay != nil { // the walker has not seen the attempts that were made void
		result.Usage = r.replay.spent
		result.Usage.Add(r.spentSince)
	}
	close(r.stop)
	<-r.stopped
	err := r.finish(result)
	if r.release(); err == nil && r.pruneDue {
		_, _ = r.log.store.Prune(r.log.store.retention) // a later run tries again
	}
	return err
}

func (r *recording) finish(result *engine.Result) error {
	if err := r.log.err(); err != nil {
		return err
	}
	h := &host{recording: r}
	blocking := findBlocking(result)
	for fault, halts := range result.Failures() {
		if fault.Path.Step.Kind != engine.KindTask {
			h.ended(fault.Path, Failed, fault.Failure)
		}
		if halts || blocking.has(fault.Path) {
			r.log.add(recordHalting, record(nil).text(fault.Path.String()))
		}
	}
	if result.Status != engine.Completed {
		r.filesRead.review(r.log)
	}
	var output starlark.Value
	if result.Status == engine.Completed || result.Status == engine.Failed {
		output = result.Output
	}
	ended, status, usage := now(), result.Status.String(), result.Usage
	r.log.add(recordStopped, record(nil).time(ended).text(status).datum(r.values.datum(new([]byte), output)))
	if err := r.log.commitAll(); err != nil {
		return err
	}
	return r.log.store.write(func(t *session) {
		t.exec("UPDATE runs SET status = ?, updated = ?, reason = ?, failures = ?, prompt_tokens = ?, completion_tokens = ?, total_tokens = ? WHERE number = ?",
			status, ended, r.values.secrets.Mask(result.Reason), len(result.Errors), usage.PromptTokens, usage.CompletionTokens, usage.TotalTokens, r.log.run)
	})
}
