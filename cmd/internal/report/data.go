package report

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/starflow-lang/starflow/engine/journal"
)

// One text may take longestText bytes. The more texts there are, the less each
// gets, down to shortestText, so that together they stay near allTexts.
const (
	longestText  = 64 << 10
	shortestText = 256
	allTexts     = 32 << 20
)

// pageData is what the page's script gets. Times are microseconds since the run began.
type pageData struct {
	Run       journal.Run    `json:"run"`
	Now       int64          `json:"now"`
	Variables string         `json:"variables"`
	Output    string         `json:"output"`
	Graph     []journal.Step `json:"graph"`
	Sessions  []period       `json:"sessions"`
	Tasks     []*task        `json:"tasks"`
}

// A period's To is nil if its end is not known.
type period struct {
	From int64  `json:"from"`
	To   *int64 `json:"to,omitempty"`
}

// A task or an attempt without a status has completed.
type task struct {
	Path     string         `json:"path"`
	Step     int            `json:"step"`
	Status   journal.Status `json:"status,omitempty"`
	Output   string         `json:"output,omitempty"`
	Error    string         `json:"error,omitempty"`
	Note     string         `json:"note,omitempty"`
	Tokens   []int          `json:"tokens,omitempty"` // These are the prompt's, the completion's and the total.
	Attempts []attempt      `json:"attempts,omitempty"`
}

type attempt struct {
	period
	Status     journal.Status `json:"status,omitempty"`
	Error      string         `json:"error,omitempty"`
	Tokens     int            `json:"tokens,omitempty"`
	Superseded bool           `json:"superseded,omitempty"`
}

func newPageData(h *journal.History) *pageData {
	d := &pageData{
		Run:       h.Run,
		Now:       time.Since(h.Started).Microseconds(),
		Variables: truncate(h.Variables.Text(), longestText),
		Output:    truncate(h.Output().Text(), longestText),
		Graph:     h.Graph,
		Tasks:     []*task{},
	}
	d.Run.Reason = truncate(h.Reason, longestText)
	for _, session := range h.Sessions {
		d.Sessions = append(d.Sessions, newPeriod(h.Started, session.Started, session.Ended))
	}
	room := roomForText(h)
	for recorded := range h.Tasks() {
		d.Tasks = append(d.Tasks, newTask(recorded, h.Started, room))
	}
	return d
}

func newPeriod(runBegan, from, to time.Time) period {
	p := period{From: from.Sub(runBegan).Microseconds()}
	if !to.IsZero() {
		p.To = new(to.Sub(runBegan).Microseconds())
	}
	return p
}

// newTask describes a task, with each of its texts cut to room bytes.
func newTask(recorded *journal.Task, runBegan time.Time, room int) *task {
	t := &task{
		Path:   recorded.Path,
		Step:   recorded.Step,
		Status: unlessCompleted(recorded.Status),
		Output: truncate(recorded.Output.Text(), room),
		Error:  truncate(recorded.Error, room),
		Note:   noteFor(recorded),
	}
	if usage := recorded.Usage; usage.TotalTokens > 0 {
		t.Tokens = []int{usage.PromptTokens, usage.CompletionTokens, usage.TotalTokens}
	}
	for _, a := range recorded.Attempts {
		t.Attempts = append(t.Attempts, attempt{
			period:     newPeriod(runBegan, a.Began, a.Ended),
			Status:     unlessCompleted(a.Status),
			Error:      truncate(a.Error, room),
			Tokens:     a.Usage.TotalTokens,
			Superseded: a.Superseded,
		})
	}
	return t
}

// roomForText returns the bytes that each text of a task may take.
func roomForText(h *journal.History) int {
	long := 1
	count := func(text string) {
		if len(text) > shortestText {
			long++
		}
	}
	for t := range h.Tasks() {
		count(t.Output.Text())
		count(t.Error)
		for _, a := range t.Attempts {
			count(a.Error)
		}
	}
	return min(max(allTexts/long, shortestText), longestText)
}

// unlessCompleted leaves the most common status out, to keep the page small.
func unlessCompleted(status journal.Status) journal.Status {
	if status == journal.Completed {
		return ""
	}
	return status
}

// noteFor says what a person did about a task, or is asked to do.
func noteFor(t *journal.Task) string {
	if t.ByHand {
		return "Marked as done by hand."
	}
	if t.Approval == nil {
		return ""
	}
	question := truncate(t.Approval.Message, longestText)
	answer := t.Approval.Answer
	if answer == nil {
		return "Asks: " + question
	}
	verdict := "Rejected"
	if answer.Approved {
		verdict = "Approved"
	}
	when := answer.At.Format(time.RFC3339)
	return strings.TrimSpace(fmt.Sprintf("%s by %s at %s: %s\n%s", verdict, answer.By, when, question, answer.Comment))
}

// truncate cuts text to room bytes at most, between two characters, and says how much is left out.
func truncate(text string, room int) string {
	if len(text) <= room {
		return text
	}
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(text[room]); back++ {
		room--
	}
	return fmt.Sprintf("%s… [%d more bytes; starflow runs show --json has them]", text[:room], len(text)-room)
}
