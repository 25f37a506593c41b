package journal

import (
	"fmt"
	"slices"
	"time"

	"github.com/starflow-lang/starflow/engine"
)

// An Approval is a question that a run has put.
type Approval struct {
	Path    string `json:"path"`
	Message string `json:"message"`
	// Answer is nil while it waits. It takes effect when the run is resumed.
	Answer *engine.Answer `json:"answer"`

	position int
}

// approvalAt returns nil unless the call is an approval that holds good.
func (h *History) approvalAt(v *visit, e *entry, c *call) *Approval {
	switch {
	case !v.holds(e):
	case c.has(callAnswered):
		if answer, err := asAnswer(h.value(c.answer).decode()); err == nil {
			return &Approval{Path: v.path, Message: answer.Question, Answer: answer}
		}
	case c.failedAs(engine.Pending):
		approval := &Approval{Path: v.path, Message: h.message(c), position: e.position}
		if answer, answered := h.ledger.answers[e.position]; answered {
			approval.Answer = &answer
		}
		return approval
	}
	return nil
}

// Waiting lists the approvals that have no answer, in graph order.
func (h *History) Waiting() (waiting []Approval) {
	if h.Status == Completed { // another branch stopped it early
		return nil
	}
	asks := func(v *visit) bool {
		_, last := v.lastCall()
		return last.failedAs(engine.Pending)
	}
	for task := range h.tasks(asks) {
		if task.Approval != nil && task.Approval.Answer == nil {
			waiting = append(waiting, *task.Approval)
		}
	}
	return waiting
}

// Waiting is [History.Waiting], without the cost of reading the other tasks.
func (s *Store) Waiting(id string) ([]Approval, error) {
	h, err := s.history(id, true)
	if err != nil {
		return nil, err
	}
	return h.Waiting(), nil
}

// Approve answers yes to one approval of a run, in the name of by. The path may
// be "" if only one waits. The run goes on when it is resumed.
func (s *Store) Approve(id, path, by, comment string) (Approval, error) {
	return s.answer(id, path, engine.Answer{Approved: true, By: by, Comment: comment})
}

// Reject is like [Store.Approve], and has the approval fail when the run is resumed.
func (s *Store) Reject(id, path, by, comment string) (Approval, error) {
	return s.answer(id, path, engine.Answer{By: by, Comment: comment})
}

func (s *Store) answer(id, path string, answer engine.Answer) (Approval, error) {
	h, err := s.history(id, true)
	if err != nil {
		return Approval{}, err
	}
	if h.ByScript {
		return Approval{}, h.CheckResumable()
	}
	approval, err := h.choose(path)
	if err != nil {
		return Approval{}, err
	}
	answer.At = time.Now().Truncate(time.Microsecond)
	var added int64
	err = s.write(func(t *session) {
		added = t.exec("INSERT OR IGNORE INTO answers (run, position, approved, who, at, comment) SELECT number, ?, ?, ?, ?, ? FROM runs WHERE number = ?",
			approval.position, answer.Approved, answer.By, micros(answer.At), answer.Comment, h.number)
	})
	if err == nil && added == 0 {
		err = fmt.Errorf("the approval %s of run %s has just been answered by another", approval.Path, h.ID)
	}
	approval.Answer = &answer
	return approval, err
}

func (h *History) choose(path string) (Approval, error) {
	waiting := h.Waiting()
	paths := make([]string, len(waiting))
	for i, approval := range waiting {
		paths[i] = approval.Path
	}
	switch at := slices.Index(paths, path); {
	case at >= 0:
		return waiting[at], nil
	case len(waiting) == 0 && h.Status == Waiting:
		return Approval{}, fmt.Errorf("no approval of run %s waits for an answer: it has its answers, and needs a resume", h.ID)
	case len(waiting) == 0:
		return Approval{}, fmt.Errorf("no approval of run %s waits for an answer: its status is %s", h.ID, h.Status)
	case path != "":
		return Approval{}, fmt.Errorf("no approval of run %s waits at %q; these do: %s", h.ID, path, listed(paths))
	case len(waiting) > 1:
		return Approval{}, fmt.Errorf("%d approvals of run %s wait, so give the path of one: %s", len(waiting), h.ID, listed(paths))
	}
	return waiting[0], nil
}
