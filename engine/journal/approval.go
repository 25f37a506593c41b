package journal

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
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
func (h *History) approvalAt(path string, v *visit, e *entry, c *call) *Approval {
	switch {
	case !v.holds(e):
	case c.has(callAnswered):
		if answer, err := asAnswer(h.ledger.masked(c.answer).decode()); err == nil {
			return &Approval{Path: path, Message: answer.Question, Answer: answer}
		}
	case c.failedAs(engine.Pending):
		approval := &Approval{Path: path, Message: h.ledger.failureMessage(c), position: e.position}
		if answer, answered := h.ledger.answers[e.position]; answered {
			approval.Answer = &answer
		}
		return approval
	}
	return nil
}

// Waiting lists the approvals that have no answer, in graph order. A run that
// has completed or was cancelled has none.
func (h *History) Waiting() []Approval {
	if h.Status == Completed || h.Status == Cancelled {
		return nil
	}
	asks := func(v *visit) bool {
		_, last := v.lastCall()
		return last.failedAs(engine.Pending) && h.isCurrent(v)
	}
	var waiting []Approval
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
// be "" if only one waits. The run goes on when it is resumed. The run's secrets,
// as this process's environment has them, are masked in the comment.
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
	var secrets value.Secrets
	for _, session := range h.ledger.sessions {
		for name := range session.secrets {
			secrets.Add(name, os.Getenv(name))
		}
	}
	answer.Comment = secrets.Mask(answer.Comment)
	answer.At = time.Now().Truncate(time.Microsecond)
	approval.Answer = &answer
	added, err := s.insertAnswer(h.number, approval.position, &answer)
	if err == nil && !added {
		err = fmt.Errorf("the approval %s of run %s has just been answered by another", approval.Path, h.ID)
	}
	return approval, err
}

func (h *History) choose(path string) (Approval, error) {
	waiting := h.Waiting()
	paths := make([]string, len(waiting))
	for i, approval := range waiting {
		paths[i] = approval.Path
	}
	none := fmt.Sprintf("no approval of run %s waits", h.ID)
	switch at := slices.Index(paths, path); {
	case at >= 0:
		return waiting[at], nil
	case len(waiting) == 0 && h.Status == Waiting:
		return Approval{}, fmt.Errorf("%s for an answer: it has its answers, and needs a resume", none)
	case len(waiting) == 0:
		return Approval{}, fmt.Errorf("%s for an answer: its status is %s", none, h.Status)
	case path != "":
		return Approval{}, fmt.Errorf("%s at %q; these do: %s", none, path, listed(paths))
	case len(waiting) > 1:
		return Approval{}, fmt.Errorf("%d approvals of run %s wait, so give the path of one: %s",
			len(waiting), h.ID, listed(paths))
	}
	return waiting[0], nil
}
