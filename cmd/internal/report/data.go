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

// data is what the page's script gets. Times are microseconds since the run began.
type data struct {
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
	Tokens   []int          `json:"tokens,omitempty"` // prompt, completion, total
	Attempts []attempt      `json:"attempts,omitempty"`
}

type attempt struct {
	period
	Status     journal.Status `json:"status,omitempty"`
	Error      string         `json:"error,omitempty"`
	Tokens     int            `json:"tokens,omitempty"`
	Superseded bool           `json:"superseded,omitempty"`
}

func describe(h *journal.History) *data {
	d := &data{Run: h.Run, Graph: h.Graph, Variables: cut(h.Variables.Text(), longestText), Output: cut(h.Output().Text(), longestText), Tasks: []*task{}}
	d.Run.Reason, d.Now = cut(h.Reason, longestText), time.Since(h.Started).Microseconds()
	between := func(from, to time.Time) period {
		p := period{From: from.Sub(h.Started).Microseconds()}
		if !to.IsZero() {
			p.To = new(to.Sub(h.Started).Microseconds())
		}
		return p
	}
	for _, session := range h.Sessions {
		d.Sessions = append(d.Sessions, between(session.Started, session.Ended))
	}
	room := roomForText(h)
	for from := range h.Tasks() {
		t := &task{Path: from.Path, Step: from.Step, Status: unusual(from.Status), Note: note(from),
			Output: cut(from.Output.Text(), room), Error: cut(from.Error, room)}
		if usage := from.Usage; usage.TotalTokens > 0 {
			t.Tokens = []int{usage.PromptTokens, usage.CompletionTokens, usage.TotalTokens}
		}
		for _, a := range from.Attempts {
			t.Attempts = append(t.Attempts, attempt{between(a.Began, a.Ended), unusual(a.Status), cut(a.Error, room), a.Usage.TotalTokens, a.Superseded})
		}
		d.Tasks = append(d.Tasks, t)
	}
	return d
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

func unusual(status journal.Status) journal.Status {
	if status == journal.Completed {
		return ""
	}
	return status
}

func note(t *journal.Task) string {
	switch asked := t.Approval; {
	case t.ByHand:
		return "Marked as done by hand."
	case asked == nil:
		return ""
	case asked.Answer == nil:
		return "Asks: " + cut(asked.Message, longestText)
	default:
		verdict := "Rejected"
		if asked.Answer.Approved {
			verdict = "Approved"
		}
		return strings.TrimSpace(fmt.Sprintf("%s by %s at %s: %s\n%s",
			verdict, asked.Answer.By, asked.Answer.At.Format(time.RFC3339), cut(asked.Message, longestText), asked.Answer.Comment))
	}
}

func cut(text string, room int) string {
	if len(text) <= room {
		return text
	}
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(text[room]); back++ {
		room--
	}
	return fmt.Sprintf("%s… [%d more bytes; starflow runs show --json has them]", text[:room], len(text)-room)
}
