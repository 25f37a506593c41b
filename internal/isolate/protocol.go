package isolate

import (
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// Every request. Parent and child are one executable, so none of this is stored or versioned.
const (
	// The parent's, which are jobs.
	loadScript  method[loading, loaded]       = 0
	runWorkflow method[running, afterRun]     = 1
	askProgram  method[Query, packedResponse] = 2

	// The child's, for what the script was granted.
	sayLine      method[line, none]                             = 3
	callFunction method[functionCall, []byte]                   = 4
	describeTool method[string, model.Tool]                     = 5
	makeRequest  method[outbound.Request, outbound.Response]    = 6
	askModel     method[model.PackedRequest, model.PackedReply] = 7
	lookUpEnv    method[string, variable]                       = 8
	readModule   method[string, []byte]                         = 9
	openFile     method[fileRequest, file]                      = 10
	awaitRate    method[int, int]                               = 11
	releaseRate  method[int, none]                              = 12
	changeSpan   method[spanChange, none]                       = 13

	// The child's, about a run.
	beginRun    method[beginning, none]  = 14
	noteRecord  method[none, none]       = 15
	reportEvent method[event, none]      = 16
	reportPulse method[pulse, none]      = 17
	askApproval method[question, answer] = 18
	endRun      method[ending, none]     = 19

	noteCancel method[none, none] = 20

	methodCount = 21
)

// A Script is what a child loads.
type Script struct {
	Name    string
	Source  []byte
	Limits  script.Limits
	Inspect bool
	// Mock has the child answer agents itself.
	Mock bool
	// TraceMessages applies if the host has a tracer provider.
	TraceMessages bool
}

// Settings are those of a run that are plain data.
type Settings struct {
	Flow                   string
	Timeout                time.Duration
	MaxParallel, MaxTokens int
	Notes                  map[string]string
	Resumes                bool
	RunID                  string // to resume
	Resumption             engine.Resumption
}

type loading struct {
	Script   Script
	Grants   grants
	Transfer int
	// Run is for the runs that the script starts.
	Run running
	// Bundle, unless it is nil, is what the top level learned when it first ran.
	Bundle engine.Packed
}

// grants says what the host has, for the child to stand in for.
type grants struct {
	Functions                     []string
	Print, Log, Env, HTTP         bool
	Model, Offline                bool
	Modules, Trace                bool
	Files, FilesWritable, FilesFS bool
	FilesRoot                     string
	Secrets                       [][2]string // the name and the text of each that must be masked
}

// A Summary is what is known of a program once its top level has run.
type Summary struct {
	Flows      []string
	HadEffects bool
	// Unfinished has at most one element.
	Unfinished diag.List
}

type loaded struct {
	Usable     bool // even if there is an error
	Flows      []string
	HadEffects bool
	Unfinished []packedFault
	Rates      []rate
	// Bundle lets another child build the same program, unless Unique says why none can.
	Bundle engine.Packed
	Unique string
}

type rate struct {
	Count int
	Per   time.Duration
}

type running struct {
	Settings                Settings
	Variables               []byte
	Store                   []byte // its address, or nil
	Observed, Watched, Asks bool
}

type afterRun struct {
	// Worn says that the run took so much memory that the next is better off in a new child.
	Worn bool
}

// A Query asks about a program. Which fields count is between its two ends.
type Query struct {
	Kind             uint8
	Flow, Name, Text string
	Width            int
	Data             []byte // see [Encode]
}

// A Response answers a [Query].
type Response struct {
	Data   starlark.Value // may be nil
	Faults diag.List
}

type packedResponse struct {
	Data   []byte
	Faults []packedFault
}

// Encode returns v, which is data, in the form in which it crosses.
func Encode(v starlark.Value) ([]byte, error) { return value.Encode(nil, v, nil) }

type line struct{ Level, Text string } // the level is "" for print

type functionCall struct {
	Name string
	// Arguments is the tuple (args, kwargs), or from a model a dict.
	Arguments []byte
	Caller    builtins.Caller
}

type variable struct {
	Text string
	Set  bool
}

type beginning struct {
	RunID    string
	ByScript bool
	Timeout  time.Duration
	Plan     engine.PackedSkeleton
}

type event struct {
	Event    *engine.PackedEvent
	Replayed bool
	Loop     loopCount
}

type loopCount struct {
	ID            int // zero for none
	Ended, Failed int64
}

// A pulse is what the host may ask about a run at any time.
type pulse struct {
	Loops   []loopCount
	Running []activity
}

type activity struct {
	Path    engine.PackedPath
	Attempt int
}

type question struct{ Path, Message string }

type answer struct{ Answer *engine.Answer }

type ending struct {
	Result *engine.PackedResult
	// Unsent says why there is no result.
	Unsent *packedError
}
