package journal

import (
	"database/sql"
	"fmt"
	"maps"
	"strings"

	"github.com/starflow-lang/starflow/engine"
)

// A ledger is what a run's log says. While the run is resumed, a visit is
// changed only by the strand that is at its path, and nothing else changes.
type ledger struct {
	count   int // of records
	batches int64

	// onlyAsking leaves out the visits that are no waiting approval, which is far quicker.
	onlyAsking bool

	visits  map[string]*visit
	inOrder []*visit            // as first recorded, which is nearly graph order, and so quick to sort
	places  map[string]bool     // of the visits
	calls   map[visitKey]*entry // the latest of each, in visits that have many
	values  map[int][]byte      // by position
	digests map[digest]int
	answers map[int]engine.Answer // by the position of the call that asks

	halters  map[string]halter
	sources  map[string]source // by the loop's path
	cleanups map[string]*cleanup
	secrets  []string
	halting  []*visit // what halted the latest session

	sessions  []Session
	startedAt int // the position of the latest recordStarted
	stoppedAt int
	output    datum
	spent     engine.Usage
}

// A visit is all that is recorded at one path.
type visit struct {
	path        string
	last        *entry
	calls       int
	forgottenAt int // calls before this position are void

	status  Status // "" until the step has ended
	message *datum
	endedAt int64 // a time

	reached int // the position of the last attempt, or check of one, that this process has got to
}

type visitKey struct {
	*visit
	callKey
}

// An entry is a call's record.
type entry struct {
	previous *entry // at the same path
	position int
	data     []byte
	void     bool
}

type halter struct{ branch, begun int }

func newLedger() *ledger {
	return &ledger{
		visits: map[string]*visit{}, places: map[string]bool{}, calls: map[visitKey]*entry{}, values: map[int][]byte{}, digests: map[digest]int{},
		answers: map[int]engine.Answer{}, halters: map[string]halter{}, sources: map[string]source{}, cleanups: map[string]*cleanup{},
	}
}

func (l *ledger) load(t *session, run int64) {
	t.each(func(rows *sql.Rows) error {
		var id int64
		var batch []byte
		if err := rows.Scan(&id, &batch); err != nil {
			return err
		}
		if id != batchID(run, l.batches) {
			return fmt.Errorf("%w: a part of the run's log is missing", ErrDamaged)
		}
		l.batches++
		return eachRecord(batch, l.apply)
	}, "SELECT id, batch FROM log WHERE id >= ? AND id < ? ORDER BY id", batchID(run, 0), batchID(run+1, 0))
	t.each(func(rows *sql.Rows) error {
		var position int
		var at int64
		var answer engine.Answer
		err := rows.Scan(&position, &answer.Approved, &answer.By, &at, &answer.Comment)
		answer.At = timeOf(at)
		l.answers[position] = answer
		return err
	}, "SELECT position, approved, who, at, comment FROM answers WHERE run = ?", run)
}

func (l *ledger) visit(path []byte) *visit {
	v := l.visits[string(path)]
	if v == nil {
		v = &visit{path: string(path)}
		l.visits[v.path], l.inOrder = v, append(l.inOrder, v)
		var room [128]byte
		if place := appendPlace(room[:0], v.path); !l.places[string(place)] {
			l.places[string(place)] = true
		}
	}
	return v
}

// wants reports whether a record concerns the ledger.
func (l *ledger) wants(kind recordKind, data []byte) bool {
	if !l.onlyAsking || kind != recordCall && kind != recordEnded && kind != recordHalting && kind != recordForgetTask && kind != recordForgetCall {
		return true
	}
	var c call
	(&reader{data: data}).callHead(&c) // each of these starts with a path
	return kind == recordCall && c.failedAs(engine.Pending) || l.visits[string(c.path)] != nil
}

// apply takes in the next record, and keeps data.
func (l *ledger) apply(kind recordKind, data []byte) error {
	if l.count++; !l.wants(kind, data) {
		return nil
	}
	r := &reader{data: data}
	switch kind {
	case recordStarted:
		l.sessions, l.startedAt = append(l.sessions, Session{Started: timeOf(r.time())}), l.count
		l.halting, l.output = nil, datum{}
	case recordStopped:
		if len(l.sessions) == 0 {
			return errMalformed()
		}
		last := &l.sessions[len(l.sessions)-1]
		last.Ended, last.Status, l.output, l.stoppedAt = timeOf(r.time()), Status(r.bytes()), r.datum(), l.count
	case recordValue:
		if sum := r.take(len(digest{})); !r.short {
			l.digests[digest(sum)], l.values[l.count] = l.count, r.data
		}
	case recordCall:
		var c call
		r.callHead(&c)
		l.addCall(&c, &entry{position: l.count, data: data})
	case recordEnded:
		v := l.visit(r.bytes())
		v.endedAt, v.status, v.message = r.time(), Status(r.bytes()), new(r.datum())
	case recordHalting:
		v := l.visit(r.bytes())
		l.halting = append(l.halting, v)
		l.forgetHaltersAround(v.path)
	case recordHalter:
		path := string(r.bytes())
		l.halters[path] = halter{r.count(), r.count()}
	case recordSource:
		path := string(r.bytes())
		l.sources[path] = source{position: l.count, revises: r.truth(), digest: string(r.bytes()), name: r.datum()}
	case recordItems, recordOutworn:
		path := string(r.bytes())
		file := l.sources[path]
		if file.outworn = kind == recordOutworn; !file.outworn {
			file.items, file.keptAt = r.bytes(), l.count
		}
		l.sources[path] = file
	case recordCleanup:
		l.cleanup(r.bytes()).begin(r.truth())
	case recordSecret:
		l.secrets = append(l.secrets, string(r.bytes()))
	case recordForgetTask:
		v := l.visit(r.bytes())
		v.forgottenAt, v.status, v.message = l.count, "", nil
		l.forgetHaltersAround(v.path)
	case recordForgetCall:
		v := l.visit(r.bytes())
		if last, _ := v.lastCall(); last != nil {
			for e := v.last; e != last.previous; e = e.previous {
				e.void = true
			}
		}
		v.status, v.message = "", nil
		l.forgetHaltersAround(v.path)
	case recordForgetHalters:
		clear(l.halters)
	case recordForgetCleanup:
		flow := r.bytes()
		l.cleanup(flow).forget(l.count)
		inside := string(flow) + "/"
		maps.DeleteFunc(l.halters, func(fork string, _ halter) bool { return len(flow) == 0 || strings.HasPrefix(fork, inside) })
	default:
		return errMalformed()
	}
	if r.short {
		return errMalformed()
	}
	return nil
}

// forgetHaltersAround lets the forks around a step that is to run again end anew.
func (l *ledger) forgetHaltersAround(path string) {
	for outer := range enclosing(path) {
		delete(l.halters, outer)
		if index := strings.LastIndexByte(outer, '['); index >= 0 {
			delete(l.halters, outer[:index]) // an iteration's loop
		}
	}
}

func (l *ledger) addCall(c *call, e *entry) {
	v := l.visit(c.path)
	l.spent.Add(c.usage)
	if e.previous = v.last; v.last != nil && v.last.position > l.startedAt && !c.has(callByHand) && v.last.head().has(callBegun) {
		e.previous = v.last.previous // this is how that call ended
	}
	if v.last, v.calls = e, v.calls+1; v.calls == fewCalls+1 {
		for earlier := e.previous; earlier != nil; earlier = earlier.previous {
			if key := (visitKey{v, earlier.head().key}); l.calls[key] == nil {
				l.calls[key] = earlier
			}
		}
	}
	if v.calls > fewCalls {
		l.calls[visitKey{v, c.key}] = e
	}
	v.noteStatus(c)
}

// noteStatus takes in what a call says of how its step stands.
func (v *visit) noteStatus(c *call) {
	switch {
	case c.has(callLast) && !c.has(callFailed):
		v.status, v.message, v.endedAt = Completed, nil, c.began+c.took
	case c.key.role != engine.RoleHook && !c.has(callAgain):
		v.status, v.message = "", nil
	}
}

// fewCalls is how many calls at one path are searched faster than they are indexed.
const fewCalls = 8

// latest returns the last record of a call, or nil. v may be nil.
func (l *ledger) latest(v *visit, key callKey) *entry {
	if v == nil {
		return nil
	} else if v.calls > fewCalls {
		return l.calls[visitKey{v, key}]
	}
	e := v.last
	for e != nil && e.head().key != key {
		e = e.previous
	}
	return e
}

// head returns the call without its reads and values.
func (e *entry) head() (c call) {
	(&reader{data: e.data}).callHead(&c)
	return c
}

func (v *visit) holds(e *entry) bool { return !e.void && e.position > v.forgottenAt }

// lastCall returns the last call that is no hook, or nil if that is void.
func (v *visit) lastCall() (*entry, call) {
	for e := v.last; e != nil && v.holds(e); e = e.previous {
		if c := e.head(); c.key.role != engine.RoleHook {
			return e, c
		}
	}
	return nil, call{}
}

// isCutOff reports whether a task that allows no retries began an effect, and did not end.
func (v *visit) isCutOff() bool {
	_, c := v.lastCall()
	return c.has(callOnce) && c.failedAs(engine.Interrupted)
}

// encoded returns a datum's bytes; none if it is no value.
func (l *ledger) encoded(d datum) ([]byte, error) {
	if d.position == 0 {
		return d.encoded, nil
	}
	if encoded := l.values[d.position]; encoded != nil {
		return encoded, nil
	}
	return nil, errMalformed()
}

// placeOf returns a path without its indexes.
func placeOf(path string) string { return string(appendPlace(make([]byte, 0, 128), path)) }

func appendPlace(buf []byte, path string) []byte {
	for path != "" {
		before, rest, _ := strings.Cut(path, "[")
		_, path, _ = strings.Cut(rest, "]")
		buf = append(buf, before...)
	}
	return buf
}
