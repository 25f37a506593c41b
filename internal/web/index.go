package web

import (
	"slices"
	"sort"
	"strings"
	"time"
	"unicode"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
)

// A moment is a time, in microseconds since the run began. It is 0 only if it is not known.
type moment int64

// An index holds enough of each task of a run to count, filter, sort and draw
// them. It is valid until its history reads on, and is not safe for concurrent use.
type index struct {
	history *journal.History
	// rows has the run's tasks in graph order, and from current on its former tasks.
	rows    []row
	current int

	totals   []totals // for each step of the graph
	sessions []session
	groups   []*failureGroup

	groupsByKey map[groupKey]*failureGroup
	lastFilter  *filter
	lastMatches []int32
}

type row struct {
	ref          journal.TaskRef
	status       journal.Status
	began, ended moment
	step         int32 // -1 if an edit has removed it
	tokens       int32
	group        int32
	retried      bool
	asks         bool
	spans        []span // nil if the fields above give its only span
}

// totals sums up the tasks of a step, and of all the steps inside it.
type totals struct {
	Counts     map[journal.Status]int `json:"counts,omitempty"`
	Retried    int                    `json:"retried,omitempty"`
	Iterations int                    `json:"iterations,omitempty"`
	Began      moment                 `json:"began,omitempty"`
	Ended      moment                 `json:"ended,omitempty"`
	// Busy is the sum of the tasks' times.
	Busy  moment         `json:"busy,omitempty"`
	Usage starflow.Usage `json:"usage,omitzero"`
}

// A session is one process's work on the run. Until it ends, and if it was
// killed, it has no Status, and Ended is the last time that it recorded.
type session struct {
	Began  moment         `json:"began"`
	Ended  moment         `json:"ended"`
	Status journal.Status `json:"status,omitempty"`
}

// A failureGroup is the tasks of one step that failed at one line, with messages that differ only in their details.
type failureGroup struct {
	Number  int   `json:"number"`
	Count   int   `json:"count"`
	Example *task `json:"example"`

	first int // row
}

type groupKey struct {
	step, line int
	words      string
}

// mostGroups bounds the kinds of failure that are told apart.
const mostGroups = 100

func newIndex(h *journal.History) *index {
	refs := h.Refs()
	x := &index{
		history:     h,
		current:     len(refs),
		totals:      make([]totals, len(h.Graph)),
		groupsByKey: map[groupKey]*failureGroup{},
	}
	for step, count := range h.CountIterations(refs) {
		x.totals[step].Iterations = count
	}
	for _, s := range h.Sessions {
		began := x.moment(s.Started)
		x.sessions = append(x.sessions, session{Began: began, Ended: max(began, x.moment(s.Ended)), Status: s.Status})
	}
	if len(h.Sessions) > 1 {
		refs = append(refs, h.FormerRefs()...)
	}
	x.rows = make([]row, len(refs))
	for number, ref := range refs {
		x.add(number, ref)
	}
	x.closeSpans()
	for step := len(h.Graph) - 1; step > 0; step-- {
		x.totals[h.Graph[step].Parent].add(&x.totals[step])
	}
	return x
}

func (x *index) moment(t time.Time) moment {
	if t.IsZero() {
		return 0
	}
	return moment(max(1, t.UnixMicro()-x.history.Started.UnixMicro()))
}

func (x *index) add(number int, ref journal.TaskRef) {
	t := x.unpack(ref)
	r := &x.rows[number]
	*r = row{
		ref:     ref,
		status:  t.Status,
		began:   x.moment(t.Began),
		ended:   x.moment(t.Ended),
		step:    int32(t.Step),
		tokens:  int32(t.Usage.TotalTokens),
		retried: slices.ContainsFunc(t.Attempts, func(a journal.Attempt) bool { return a.Number > 1 }),
		asks:    asksAPerson(t),
		spans:   x.spansOf(t),
	}
	for i := range t.Attempts {
		x.noteAlive(x.moment(t.Attempts[i].Began))
		x.noteAlive(x.moment(t.Attempts[i].Ended))
	}
	if number >= x.current {
		return
	}
	x.totals[t.Step].count(r, t.Usage)
	if t.Status == journal.Failed {
		r.group = x.groupOf(number, t)
	}
}

// sessionAt returns the session that recorded a moment, or nil.
func (x *index) sessionAt(at moment) *session {
	later := sort.Search(len(x.sessions), func(i int) bool { return x.sessions[i].Began > at })
	if later == 0 {
		return nil
	}
	return &x.sessions[later-1]
}

func (x *index) noteAlive(at moment) {
	if s := x.sessionAt(at); s != nil && s.Status == "" {
		s.Ended = max(s.Ended, at)
	}
}

// end returns where the run's timeline ends.
func (x *index) end() moment {
	h := x.history
	switch {
	case h.Status == journal.Running || h.Status == journal.Waiting:
		return x.moment(time.Now())
	case h.Status == journal.Interrupted && len(x.sessions) > 0:
		return x.sessions[len(x.sessions)-1].Ended
	}
	return x.moment(h.Ended)
}

// took returns a task's time as `runs show` gives it, or its time so far, or -1.
func (r *row) took(end moment) moment {
	switch {
	case r.began > 0 && r.ended > 0:
		return r.ended - r.began
	case r.began > 0 && r.status == journal.Running:
		return end - r.began
	}
	return -1
}

func (t *totals) count(r *row, usage starflow.Usage) {
	if t.Counts == nil {
		t.Counts = map[journal.Status]int{}
	}
	t.Counts[r.status]++
	if r.retried {
		t.Retried++
	}
	t.Usage.Add(usage)
	if r.began > 0 {
		t.widen(r.began, r.ended)
		t.Busy += max(0, r.ended-r.began)
	}
}

func (t *totals) widen(began, ended moment) {
	if began > 0 && (t.Began == 0 || began < t.Began) {
		t.Began = began
	}
	t.Ended = max(t.Ended, ended)
}

func (t *totals) add(inner *totals) {
	for status, count := range inner.Counts {
		if t.Counts == nil {
			t.Counts = map[journal.Status]int{}
		}
		t.Counts[status] += count
	}
	t.Retried += inner.Retried
	t.Usage.Add(inner.Usage)
	t.Busy += inner.Busy
	t.widen(inner.Began, inner.Ended)
}

// groupOf counts a failure, and returns the number of its group, or 0 if there are too many groups.
func (x *index) groupOf(number int, t *journal.Task) int32 {
	key := groupKey{step: t.Step, line: t.Cause.Pos.Line, words: withoutDetails(t.Error)}
	group := x.groupsByKey[key]
	if group == nil {
		if len(x.groups) >= mostGroups && x.totals[t.Step].Counts[journal.Failed] > 1 {
			return 0 // A step's first failure is always shown.
		}
		group = &failureGroup{Number: len(x.groups) + 1, first: number}
		x.groupsByKey[key] = group
		x.groups = append(x.groups, group)
	}
	group.Count++
	return int32(group.Number)
}

// withoutDetails returns the start of a message, without the words that are quoted or have a digit. It keeps an
// HTTP status or an exit code, which tells causes apart.
func withoutDetails(message string) string {
	var kept strings.Builder
	previous := ""
	for word := range strings.FieldsSeq(message[:min(len(message), shortestText)]) {
		isCode := slices.Contains([]string{"status", "code", "HTTP"}, previous)
		if isCode || !strings.ContainsAny(word, `"'@/`) && !strings.ContainsFunc(word, unicode.IsDigit) {
			kept.WriteString(word)
		}
		previous = word
	}
	return kept.String()
}
