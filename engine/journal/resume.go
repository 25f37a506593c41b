package journal

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// A CutOffError refuses a resume: tasks that allow no retries were cut off, and
// may have taken effect. Each must be run again, or skipped, by its path.
type CutOffError struct{ Paths []string }

func (e *CutOffError) Error() string {
	if len(e.Paths) == 1 {
		return fmt.Sprintf("the task %s was cut off, allows no retries, and may have taken effect: "+
			"check, and then give --rerun PATH to run it again, or --skip PATH if it is done", e.Paths[0])
	}
	return fmt.Sprintf("%d tasks (%s) were cut off, allow no retries, and may have taken effect: "+
		"check each, and then give --rerun PATH to run it again, or --skip PATH if it is done", len(e.Paths), listed(e.Paths))
}

func listed(paths []string) string {
	const most = 10
	if len(paths) > most {
		return strings.Join(paths[:most], ", ") + ", …"
	}
	return strings.Join(paths, ", ")
}

func cannotResume(id string, err error) error { return fmt.Errorf("cannot resume run %s: %w", id, err) }

// CheckResumable says why no resume can take hold of the run, or returns nil.
func (r *Run) CheckResumable() error {
	switch {
	case r.ByScript:
		return cannotResume(r.ID, errors.New("its script started it with start(), so its state includes the script's own variables: "+
			"declare it as main = workflow(...), with no call of start(), and its runs can be resumed"))
	case r.Status == Running:
		return cannotResume(r.ID, ErrRunning)
	}
	return nil
}

// A resumption decides whether a run may go on, and what of it is void.
type resumption struct {
	engine.Resumption
	*replay
	setup  *engine.Setup
	run    Run
	stored storedSetup
	graph  []Step // as it was
	steps  map[string]*engine.Step

	edited    bool         // the graph is not the recorded one
	forgotten []forgetting // in the order of their records
}

type forgetting struct {
	kind recordKind
	path string
}

// forgetNothing is the kind for a pattern that failed with no call of its own.
const forgetNothing recordKind = 0

// Resume implements [engine.Store].
func (s *Store) Resume(setup *engine.Setup, how engine.Resumption) (_ engine.Recording, err error) {
	id := setup.Options.RunID
	release, err := s.hold(id)
	if errors.Is(err, ErrRunning) {
		return nil, cannotResume(id, ErrRunning)
	} else if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			release()
		}
	}()
	r := &resumption{Resumption: how, setup: setup, steps: map[string]*engine.Step{}}
	recorded := newLedger()
	if r.run, r.stored, err = s.load(id, recorded); err != nil {
		return nil, err
	}
	r.replay = newReplay(recorded, setup.Plan, revealer(setup.Secrets), how.Force)
	for _, step := range setup.Plan.Steps {
		r.steps[step.Place()] = step
	}
	revised, err := r.decide()
	if err != nil {
		return nil, cannotResume(id, err)
	}
	log := newLogWriter(s, r.run.number, r.count, r.batches)
	if err := r.commit(s, log, revised); err != nil {
		return nil, err
	}
	return newRecording(setup, log, r.replay, release), nil
}

// load returns a run and its setup, and reads its log into recorded.
func (s *Store) load(id string, recorded *ledger) (run Run, stored storedSetup, err error) {
	found := false
	err = s.read(func(t *session) {
		if run, found = findRun(t, id); found {
			stored = loadSetup(t, run.number)
			recorded.load(t, run.number)
		}
	})
	if err == nil && !found {
		err = s.notFound(id)
	}
	return run, stored, err
}

// decide changes nothing in the store. It returns the records that must precede the run.
func (r *resumption) decide() (records []pendingRecord, err error) {
	if err = cmp.Or(unmarshal(r.stored.graph, &r.graph), r.readSecrets()); err != nil {
		return nil, err
	}
	edit, err := r.findEdit()
	if r.edited = edit != ""; err != nil {
		return nil, err
	}
	change := cmp.Or(edit, r.findChangedFile())
	if err := r.chooseForgotten(); err != nil {
		return nil, err
	}
	if err := r.checkWorkIsLeft(change != ""); err != nil {
		return nil, err
	}
	if change != "" && !r.Force {
		return nil, fmt.Errorf("%s: --force goes on, and tasks with the same path keep their results", change)
	}
	reopened, revised := r.reopenedFlows()
	if len(reopened) > 0 && !r.Force {
		return nil, errCleanedUp(reopened[0])
	}
	if err := r.checkCutOff(); err != nil {
		return nil, err
	}
	if revised || change != "" {
		records = append(records, pendingRecord{recordForgetHalters, nil})
	}
	for _, flow := range reopened {
		records = append(records, pendingRecord{recordForgetCleanup, record(nil).text(flow)})
	}
	for _, f := range r.forgotten {
		if f.kind != forgetNothing {
			records = append(records, pendingRecord{f.kind, record(nil).text(f.path)})
		}
	}
	none, _ := value.Encode(nil, starlark.None, nil)
	for _, path := range r.Skip {
		records = append(records, pendingRecord{recordCall, record(nil).call(&call{
			path: []byte(path), key: callKey{engine.RoleBody, 0, 1}, callFlags: callByHand | callLast | callRevises, began: now(), result: datum{encoded: none},
		})})
	}
	if !r.edited {
		err = r.stored.restore(r.setup)
	}
	return append(records, pendingRecord{recordStarted, record(nil).time(now())}), err
}

type pendingRecord struct {
	kind recordKind
	data record
}

func (r *resumption) commit(s *Store, log *logWriter, records []pendingRecord) error {
	var changed int64
	err := s.write(func(t *session) {
		changed = t.exec("UPDATE runs SET status = ?, sessions = sessions + 1, updated = ?, reason = '' WHERE number = ?", string(Running), now(), r.run.number)
	})
	if err == nil && changed == 0 {
		err = s.notFound(r.run.ID) // it has just been removed
	}
	if err != nil {
		return err
	}
	for _, pending := range records {
		log.add(pending.kind, pending.data)
		if err := r.apply(pending.kind, pending.data); err != nil {
			return err
		}
	}
	if err := log.commitAll(); err != nil || !r.edited {
		return err
	}
	stored, err := storeSetup(r.setup)
	if err != nil {
		return err
	}
	return s.write(func(t *session) {
		t.exec("UPDATE setups SET constants = ?, sources = ?, graph = ? WHERE run = ?", stored.constants, stored.sources, stored.graph, r.run.number)
	})
}

// readSecrets masks every secret that the run has seen. One that is no longer
// set is an error only if a recorded value holds its text.
func (r *resumption) readSecrets() error {
	allSet := true
	for _, name := range r.secrets {
		text, _ := r.reveal(name)
		allSet = allSet && text != ""
	}
	if allSet {
		return nil
	}
	var c call
	for _, v := range r.visits {
		for e := v.last; e != nil; e = e.previous {
			if (&reader{data: e.data}).call(&c); !v.holds(e) || c.failedAs(engine.Interrupted) {
				continue
			}
			if _, err := r.outcome(&c); err != nil {
				return err
			}
		}
	}
	return nil
}

// findEdit says how the graph differs from the recorded one, or returns "".
func (r *resumption) findEdit() (string, error) {
	var then []storedSource
	if err := unmarshal(r.stored.sources, &then); err != nil {
		return "", err
	}
	sources := sourcesOf(r.setup)
	for i, source := range sources {
		if i >= len(then) || source.Digest != then[i].Digest {
			return source.Name + " has changed since the run began", nil
		}
	}
	const otherGraph = "the script's top level has built another workflow than before"
	graph := graphOf(r.setup.Plan, r.setup.Secrets.Known)
	if len(sources) != len(then) || len(graph) != len(r.graph) {
		return otherGraph, nil
	}
	finished := sync.OnceValue(func() map[string]bool {
		places := map[string]bool{}
		for path, v := range r.visits {
			if v.status == Completed {
				places[placeOf(path)] = true
			}
		}
		return places
	})
	asStored := func(text string) string { return string([]rune(text)) } // JSON replaces what is not UTF-8
	for i, step := range graph {
		if was := r.graph[i]; asStored(step.Place) != was.Place || asStored(step.Label) != r.setup.Secrets.Known.Mask(was.Label) && finished()[step.Place] {
			return fmt.Sprintf("%s, at the step %s", otherGraph, step.Place), nil
		}
	}
	return "", nil
}

// findChangedFile says which loop's file is not as it was, or returns "".
func (r *resumption) findChangedFile() string {
	digests := map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(r.sources)) {
		source := r.sources[path]
		if source.outworn {
			continue
		}
		decoded, err := r.decode(source.name)
		name := value.Text(decoded)
		sum, known := digests[name]
		if !known && err == nil {
			sum, err = r.setup.Digest(name)
			digests[name] = sum
		}
		switch {
		case err != nil:
			return fmt.Sprintf("the file of the loop %s has changed since the run began (%v)", path, err)
		case source.digest == "":
			return fmt.Sprintf("the loop %s read %s, which is no plain file, and so may have changed", path, name)
		case sum != source.digest:
			return fmt.Sprintf("%s, which the loop %s reads, has changed since the run began", name, path)
		}
	}
	return ""
}

// chooseForgotten lists what is to run again.
func (r *resumption) chooseForgotten() error {
	failed := r.halting
	if r.RetryFailed {
		for _, v := range r.visits {
			if _, last := v.lastCall(); v.status == Failed || last.has(callFailed) && last.failure < engine.Interrupted {
				failed = append(failed, v)
			}
		}
	}
	for _, v := range failed {
		// A pattern keeps what it has done, and a failed write does not repeat its body.
		kind := recordForgetTask
		step := r.steps[placeOf(v.path)]
		if _, last := v.lastCall(); last.key.role == engine.RoleOutputFile {
			kind = recordForgetCall
		} else if step != nil && step.Kind != engine.KindTask {
			if kind = recordForgetCall; !last.has(callFailed) && (last.key.role != engine.RoleCondition || step.Kind != engine.KindRepeat) {
				kind = forgetNothing
			}
		}
		r.forgotten = append(r.forgotten, forgetting{kind, v.path})
	}
	slices.SortFunc(r.forgotten, func(a, b forgetting) int { return strings.Compare(a.path, b.path) })
	r.forgotten = slices.Compact(r.forgotten)
	for _, path := range slices.Concat(r.Rerun, r.Skip) {
		if err := r.checkNamed(path); err != nil {
			return err
		}
		r.forgotten = append(r.forgotten, forgetting{recordForgetTask, path})
	}
	return nil
}

// checkNamed checks a path that is to be run again or skipped.
func (r *resumption) checkNamed(path string) error {
	v, step, skipped := r.visits[path], r.steps[placeOf(path)], slices.Contains(r.Skip, path)
	switch {
	case step != nil && step.Kind != engine.KindTask:
		return fmt.Errorf("%q is a %s, and --rerun and --skip want the path of a task", path, step.Kind)
	case v == nil:
		const mostCandidates = 10_000
		var paths []string
		for known := range r.visits {
			if len(paths) < mostCandidates {
				paths = append(paths, known)
			}
		}
		slices.Sort(paths)
		return fmt.Errorf("it has reached no task at the path %q%s", path, diag.DidYouMean(path, paths))
	case skipped && slices.Contains(r.Rerun, path):
		return fmt.Errorf("got both --rerun and --skip for %s", path)
	case skipped && v.status == Completed:
		return fmt.Errorf("the task %s has completed, and --skip would lose its output", path)
	case skipped && step != nil && step.Task.Body.Traits().Kind == engine.CodeApproval:
		return fmt.Errorf("%s is an approval, which cannot be skipped: approve it", path)
	}
	return nil
}

func (r *resumption) checkWorkIsLeft(changed bool) error {
	switch {
	case len(r.forgotten) > 0 || changed && r.Force:
	case r.run.Status == Completed:
		return errors.New("it has completed, so nothing is left to do")
	case r.run.Status == Failed && r.sessions[len(r.sessions)-1].Status == Failed: // and was not abandoned
		return errors.New("it reached its end, past the tasks that failed: --retry-failed runs those again")
	}
	return nil
}

// reopenedFlows lists the workflows that have more to do though their cleanup
// has begun. It also reports whether anything but cleanup is forgotten.
func (r *resumption) reopenedFlows() (flows []string, revised bool) {
	reopened := map[string]bool{}
	for flow, c := range r.cleanups {
		reopened[flow] = c.cutShort
	}
	for _, f := range r.forgotten {
		onlyCleanup := false
		for flow, inCleanup := range r.cleanupsAround(f.path) {
			reopened[flow], onlyCleanup = reopened[flow] || !inCleanup, onlyCleanup || inCleanup
		}
		if revised = revised || !onlyCleanup; r.cleanups[f.path] != nil {
			reopened[f.path] = true
		}
	}
	maps.DeleteFunc(reopened, func(flow string, is bool) bool { return !is || !r.cleanups[flow].begun })
	return slices.Sorted(maps.Keys(reopened)), revised
}

func (r *resumption) checkCutOff() error {
	var paths []string
	for path, v := range r.visits {
		if v.status != Completed && v.isCutOff() && !slices.Contains(r.Rerun, path) && !slices.Contains(r.Skip, path) {
			paths = append(paths, path)
		}
	}
	if paths == nil {
		return nil
	}
	inGraphOrder(paths, func(path string) string { return path }, r.graph)
	return &CutOffError{paths}
}
