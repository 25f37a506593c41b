// Package temporal runs workflows across many workers, on Temporal.
//
// The engine's walker is the workflow code, and each call of user code is an
// activity. A [Worker] registers both; a [Client] starts and follows runs. They
// share an [engine.Storage], which holds each run's sources and large values.
//
// Changing which activities, timers and child workflows the walker asks for, or
// their order, breaks the runs that are under way, unless the change depends on
// an [engine.Version]. The histories in testdata show when that happens.
package temporal

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/transport"
	"github.com/starflow-lang/starflow/lang/value"
)

// DefaultQueue is the task queue that the commands use unless told otherwise.
const DefaultQueue = "starflow"

// These names are stored in histories.
const (
	runWorkflow     = "starflow.run"
	partWorkflow    = "starflow.part"
	compileActivity = "starflow.compile"
	callActivity    = "starflow.call"
	claimActivity   = "starflow.claim"
	nudgeSignal     = "starflow.nudge"
	answerSignal    = "starflow.answer"
	haltSignal      = "starflow.halt"
	statusQuery     = "starflow.status"
	walkerChange    = "starflow.walker"

	refusedError = "starflow.refused" // no step has run
	failedError  = "starflow.failed"  // its details hold the result
)

// The largest payloads that are sent as they are. Those of all the
// activities and children that a workflow starts at once fit a message of 4 MB.
const (
	largestCall  = 8 << 10
	largestPart  = 3 << 10
	largestQuery = 256 << 10
)

// taskTimeout is how long a lost worker can hold up a workflow.
const taskTimeout = 15 * time.Second

// wallClock is for clients and activities. Workflow code must not use it.
var wallClock engine.WallClock

// A program is what an activity needs to know of its run.
type program struct {
	Run       string
	Bundle    transport.Packed
	MaxTasks  int
	MaxTokens int           `json:",omitempty"`
	MaxCost   float64       `json:",omitempty"`
	CacheAge  time.Duration `json:",omitempty"`
	Observed  bool          `json:",omitempty"` // send every event, and not only the outline
	// Secrets names those that the run has read so far. A task may show one that
	// it never asked for, such as a command that prints its environment.
	Secrets []string `json:",omitempty"`
}

// A request is the input of a workflow: of a run, or of a part of one.
type request struct {
	program
	Plan         transport.Packed
	MaxValueSize int
	MaxParallel  int `json:",omitempty"`
	Sizes        sizes
	// Version is set by the run's workflow, and its parts inherit it.
	Version engine.Version `json:",omitempty"`

	Variables transport.Packed `json:",omitempty"`
	Timeout   time.Duration    `json:",omitempty"`
	Part      transport.Packed `json:",omitempty"`
}

// An ending is the output of a workflow.
type ending struct {
	Result  *transport.PackedResult // a run's
	Report  *transport.PackedReport // a part's
	Notes   transport.Packed
	Secrets []string
}

func folder(run string) string { return "runs/" + run }

// codecs are one run's: for values that go on within it, and for those that leave it.
type codecs struct {
	*transport.Codec
	masked *transport.Codec
}

func newCodecs(
	storage engine.Storage, run string, secrets *value.Secrets, lookupEnv func(string) (string, bool),
) codecs {
	return codecs{
		Codec:  &transport.Codec{Storage: storage, Folder: folder(run), Secrets: secrets, LookupEnv: lookupEnv},
		masked: &transport.Codec{Storage: storage, Folder: folder(run), Secrets: secrets, Masked: true},
	}
}

// hide has the codecs keep these secrets out of all that they pack from now on.
func (c codecs) hide(names []string) {
	for _, name := range names {
		text, _ := c.LookupEnv(name)
		c.Secrets.Add(name, text)
	}
}

// encode packs a message, and stores it if it is larger than most.
func encode(c *transport.Codec, message any, most int) transport.Packed {
	data, err := json.Marshal(message)
	check(err)
	return c.PackBytes(data, most)
}

func decode[T any](c *transport.Codec, p transport.Packed) (message T) {
	check(json.Unmarshal(c.UnpackBytes(p), &message))
	return message
}

// encodeBulk is encode for a message that may hold a whole run. Gob is far quicker
// than JSON for those, and far slower for small ones.
func encodeBulk(c *transport.Codec, message any) transport.Packed {
	var data bytes.Buffer
	check(gob.NewEncoder(&data).Encode(message))
	return c.PackBytes(data.Bytes(), largestPart)
}

func decodeBulk[T any](c *transport.Codec, p transport.Packed) (message T) {
	check(gob.NewDecoder(bytes.NewReader(c.UnpackBytes(p))).Decode(&message))
	return message
}

func check(err error) {
	if err != nil {
		panic(transport.CodecError{Err: fmt.Errorf("a message between workers: %w", err)})
	}
}
