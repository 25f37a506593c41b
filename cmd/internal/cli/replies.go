package cli

import (
	"io"
	"os"
	"strings"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// StreamOptions has models' replies shown on stderr as they arrive.
func (c *Console) StreamOptions() []starflow.Option {
	replies := &replyWriter{out: os.Stderr, pause: c.Pause, held: map[string]string{}}
	return []starflow.Option{starflow.StreamReplies(), starflow.Observe(func(e starflow.Event) {
		if e.Kind == starflow.ReplyText {
			replies.add(e.Path(), e.Text())
		}
	})}
}

// A replyWriter shows many replies at once, with the task's path before each line.
// One line at a time grows word by word, and the other replies wait for its end.
type replyWriter struct {
	out   io.Writer
	pause func() (resume func())

	resume func() // nil unless a line is open
	open   string // the path whose line that is

	held  map[string]string // by path, what has not been shown
	queue []string          // those paths, in order
}

func (w *replyWriter) add(path, text string) {
	if w.resume != nil && path == w.open {
		w.write(path, text)
	} else if text != "" {
		if w.held[path] == "" {
			w.queue = append(w.queue, path)
		}
		w.held[path] += text
	}
	for w.resume == nil && len(w.queue) > 0 {
		next := w.queue[0]
		w.queue = w.queue[1:]
		w.write(next, w.held[next])
		delete(w.held, next)
	}
}

func (w *replyWriter) write(path, text string) {
	for line := range strings.Lines(tty.Harmless(text)) {
		if w.resume == nil {
			w.resume = w.pause()
			w.open = path
			line = strings.TrimLeft(tty.OneLine(path)+" | ", " ") + line
		}
		_, _ = io.WriteString(w.out, line) // The run does not depend on it.
		if strings.HasSuffix(line, "\n") {
			w.resume()
			w.resume = nil
		}
	}
}
