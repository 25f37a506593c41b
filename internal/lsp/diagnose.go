package lsp

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/lang/diag"
)

// These bound a top level. One that passes topLevelSteps is stopped with its
// process intact, so the faults in its text are still found.
const (
	topLevelSteps  = 20_000_000
	topLevelMemory = 512 << 20
	topLevelTime   = 5 * time.Second
)

// maxDiagnostics is the most that one file gets.
const maxDiagnostics = 500

// check checks doc, and calls done once with what it found. It does so before its
// processes have ended.
func check(ctx context.Context, doc *document, files *workspace, done func([]diagnostic)) {
	var readsEnv atomic.Bool
	r, release := checkWith(ctx, doc, files, func(name string) (string, bool) {
		// The providers' keys are looked up for every script, to be masked.
		if !strings.HasSuffix(name, "_API_KEY") || strings.Contains(doc.text, name) {
			readsEnv.Store(true)
		}
		return "", false
	})
	defer release()
	isError := func(d diagnostic) bool { return d.Severity == severityError }
	if readsEnv.Load() && slices.ContainsFunc(r.found, isError) {
		// "1" passes for a number, a path and a command.
		whenSet, release := checkWith(ctx, doc, files, func(string) (string, bool) { return "1", true })
		defer release()
		r.excuseEnvironment(whenSet)
	}
	if ctx.Err() == nil {
		done(r.found)
	}
}

// checkWith checks doc in one environment. The caller must call release.
func checkWith(
	ctx context.Context, doc *document, files *workspace, lookupEnv func(string) (string, bool),
) (r *report, release func()) {
	r = &report{doc: doc, script: files.script, found: []diagnostic{}}
	prog, err := starflow.Compile(files.script, doc.text,
		starflow.Inspect(),
		starflow.Isolated(starflow.Isolation{Memory: topLevelMemory, Deadline: topLevelTime, Grace: time.Millisecond}),
		starflow.WithLimits(starflow.Limits{Steps: topLevelSteps}),
		starflow.WithContext(ctx),
		starflow.AllowReadFS(files),
		starflow.AllowEnv(lookupEnv),
		starflow.Log(r.logged),
	)
	if prog == nil {
		r.addError(err)
		return r, func() {}
	}
	release = func() { prog.Close() }
	if ctx.Err() != nil {
		return r, release
	}
	ofTopLevel, _ := errors.AsType[diag.List](err)
	faults, err := prog.Check(nil)
	if err != nil {
		r.addError(err)
	}
	for _, fault := range faults {
		// A run will have more grants than this, so a refusal matters only if it ended the top level.
		isHere := func(other *diag.Error) bool { return other.Pos == fault.Pos }
		if !errors.Is(fault, starflow.ErrNotGranted) || slices.ContainsFunc(ofTopLevel, isHere) {
			r.addError(fault)
		}
	}
	for _, doubt := range prog.Doubts(nil) {
		if !errors.Is(doubt, starflow.ErrNotGranted) {
			r.add(severityWarning, doubt)
		}
	}
	if unfinished := prog.Unfinished(); unfinished != nil {
		r.add(severityWarning, unfinished)
	}
	return r, release
}

// A report gathers the diagnostics of one document.
type report struct {
	doc    *document
	script string // the document's name in the place of a fault
	found  []diagnostic
	// failCalls are the indexes of those that mark a call of fail.
	failCalls []int
}

// excuseEnvironment turns into notes the errors that may come of unset environment
// variables: those that change when they are set, and the script's own calls of fail.
func (r *report) excuseEnvironment(whenSet *report) {
	const note = "in an editor every environment variable is unset, so try starflow check: "
	for i, d := range r.found {
		if d.Severity == severityError && (!slices.Contains(whenSet.found, d) || slices.Contains(r.failCalls, i)) {
			r.found[i].Severity = severityInformation
			r.found[i].Message = note + d.Message
		}
	}
}

func (r *report) addError(err error) {
	fault, ok := errors.AsType[*diag.Error](err)
	if !ok {
		fault = &diag.Error{Message: err.Error()}
	}
	switch {
	case errors.Is(err, starflow.ErrNotGranted):
		const message = "the top level is not checked past this point: in an editor it may only read the workspace"
		r.add(severityInformation, &diag.Error{Pos: fault.Pos, Message: message})
	case errors.Is(err, starflow.ErrLimit):
		const hint = "an editor's limits are lower than a run's, so try starflow check"
		r.add(severityWarning, &diag.Error{Pos: fault.Pos, Message: fault.Message, Hint: hint})
	default:
		r.add(severityError, fault)
	}
}

// logged adds a warning that was logged, on the line that it starts with, if any.
func (r *report) logged(level, message string) {
	if level != "warn" {
		return
	}
	warning := &diag.Error{Message: message}
	pos := diag.Pos{File: r.script}
	rest := strings.TrimPrefix(message, r.script)
	if _, err := fmt.Sscanf(rest, ":%d:", &pos.Line); err == nil {
		warning.Pos = pos
		_, warning.Message, _ = strings.Cut(rest, ": ")
	}
	r.add(severityWarning, warning)
}

func (r *report) add(level severity, fault *diag.Error) {
	if len(r.found) == maxDiagnostics {
		return
	}
	message := fault.Message
	at := r.doc.line(0)
	if fault.Pos.File == r.script {
		at = r.doc.blamed(fault)
	} else if fault.Pos.Known() {
		// The fault is in a loaded file, so it is shown where this one names that file.
		message = fault.Pos.String() + ": " + message
		name := path.Base(fault.Pos.File)
		if start := strings.Index(r.doc.text, name); start >= 0 {
			at = span{start, start + len(name)}
		}
	}
	if fault.Hint != "" {
		message += "\nhint: " + fault.Hint
	}
	if r.doc.text[at.start:at.end] == "fail" {
		r.failCalls = append(r.failCalls, len(r.found))
	}
	r.found = append(r.found, diagnostic{
		Range:    r.doc.rangeOf(at),
		Severity: level,
		Source:   "starflow",
		Message:  message,
	})
}

var blamedVariable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:unknown )?variable "?([^" ]+)`)
})

// blamed returns the text to underline for a fault, which has only a start.
func (d *document) blamed(fault *diag.Error) span {
	if strings.HasPrefix(fault.Message, "syntax error: got newline") && fault.Pos.Col == 1 {
		// The parser places a line's end at the start of the next line.
		line := d.line(fault.Pos.Line - 2)
		return d.wordOrRest(line.end, line)
	}
	start := d.faultOffset(fault.Pos)
	line := d.line(fault.Pos.Line - 1)
	o := d.outline()
	at := o.before(start + 1)
	if o.token(at).start != start || o.token(at).kind == noToken {
		return d.wordOrRest(start, line)
	}
	if match := blamedVariable().FindStringSubmatch(fault.Message); match != nil {
		if name, found := d.placeholder(match[1], span{start, o.callEnd(at)}); found {
			return name
		}
	}
	switch {
	case o.is(at, ".") && o.token(at+1).kind == nameToken:
		return o.token(at + 1).span
	case o.is(at, "(") && o.token(at-1).kind == nameToken:
		return span{o.token(o.chainStart(at - 1)).start, o.token(at - 1).end}
	}
	return span{start, min(o.token(at).end, line.end)}
}

// wordOrRest returns the name at start, or else the rest of the line, or else the line's last character.
func (d *document) wordOrRest(start int, line span) span {
	if end := nameEnd(d.text, start); end > start {
		return span{start, end}
	}
	if start == line.end {
		_, size := utf8.DecodeLastRuneInString(d.text[line.start:line.end])
		start -= size
	}
	return span{start, line.end}
}

// placeholder finds name as the start of a {{placeholder}} within a part of the text.
func (d *document) placeholder(name string, within span) (_ span, found bool) {
	for at := within.start; ; {
		_, rest, ok := strings.Cut(d.text[at:within.end], "{{")
		if !ok {
			return span{}, false
		}
		at = within.end - len(strings.TrimLeft(rest, " "))
		if end := nameEnd(d.text, at); d.text[at:end] == name {
			return span{at, end}, true
		}
	}
}
