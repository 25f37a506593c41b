package server

import (
	"os"
	"path/filepath"

	"github.com/starflow-lang/starflow"
)

// A console adds what a run prints and logs to its file in the store, and passes its events on to the pages.
type console struct {
	server *Server
	file   *os.File // nil until there is a line
	failed bool
}

func (c *console) watch(progress *starflow.Progress) func(starflow.Event) {
	return func(event starflow.Event) {
		c.server.pages.Observe(event)
		switch event.Kind {
		case starflow.Printed:
			c.write(progress.RunID, event.Text())
		case starflow.Logged:
			c.write(progress.RunID, event.Level()+": "+event.Text())
		}
	}
}

func (c *console) write(runID, line string) {
	if c.failed {
		return
	}
	var err error
	if c.file == nil {
		name := c.server.store.ConsoleFile(runID)
		_ = os.MkdirAll(filepath.Dir(name), 0o700) // Opening the file says what is wrong.
		c.file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	}
	if err == nil {
		_, err = c.file.WriteString(line + "\n")
	}
	c.failed = err != nil
	c.server.warn(err, "what a run prints is not kept", "run", runID)
}

func (c *console) close() {
	if c.file != nil {
		_ = c.file.Close() // Every line has been written.
	}
}
