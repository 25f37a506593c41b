package transport

import (
	"context"
	"sync"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

// A Cluster runs workflows on workers elsewhere.
type Cluster interface {
	// Start begins a run.
	Start(context.Context, *Job) error
	// Sources returns the script of a run, and then the modules that it loaded.
	Sources(runID string) ([]engine.Source, error)
	// Follow tells the audience of a run until it ends, or until it can go on only
	// after a wait that the audience does not settle. It cancels the run if ctx
	// ends. Its error says that the run did not begin, or cannot be found.
	Follow(ctx context.Context, runID string, audience *Audience) (*engine.Result, error)
}

// A Job is a run for a cluster to begin.
type Job struct {
	Bundle      Bundle
	Plan        *engine.Plan
	Options     engine.Options
	MaxParallel int
	MaxTokens   int
	MaxCost     float64
	CacheAge    time.Duration
	Secrets     *value.Secrets
}

// An Audience is who follows a run on a cluster. All that it is told is masked.
type Audience struct {
	Observe func(*engine.Event)
	// Say gets each line that the script logs, and with the level "" each that it prints.
	Say func(level, text string)
	// Running gets the attempts that are under way, as they change.
	Running func([]engine.Attempt)
	// Ask may be nil, and may give no answer.
	Ask func(ctx context.Context, path string, wait *engine.Wait) (*engine.Answer, error)
}

// A Compiler gives a worker its scripts, with what the worker's operator grants.
type Compiler interface {
	Compile(context.Context, *Bundle) (Compiled, error)
	// LookupEnv reads a secret.
	LookupEnv(name string) (string, bool)
}

// Compiled is a bundle that is ready to run. It is safe for concurrent use.
type Compiled interface {
	Plan() *engine.Plan
	// Secrets holds those that its code has read.
	Secrets() *value.Secrets
	// Limits bounds the tasks of a run, and the bytes of a value.
	Limits() (tasks, valueSize int)
	// RateLimits lists those that the top level made, in order.
	RateLimits() []*engine.RateLimit
	// Serve gives body a host for calls, which ctx cancels.
	Serve(ctx context.Context, around *Surroundings, body func(engine.Host))
	Close()
}

// Surroundings is how code on a worker reaches the rest of its run. Its functions
// may be called from many goroutines.
type Surroundings struct {
	Observe func(*engine.Event) // may be nil
	// Say gets each Printed and Logged event, masked.
	Say func(*engine.Event)
	// Spend adds to the tokens of the run and returns their total, which may not
	// pass MaxTokens unless that is zero.
	Spend     func(tokens int64) (total int64, err error)
	MaxTokens int
	// Pay and MaxCost are the same for its cost, in nanodollars and in dollars.
	Pay     func(nanodollars int64) (total int64, err error)
	MaxCost float64

	// Replies is the cluster's cache, and CacheAge the run's default for it.
	Replies  engine.ReplyCache
	CacheAge time.Duration
	// CountRequest adds one to the run's requests that have a digest, and returns their number.
	CountRequest func(digest string) (int, error)
	// Shared is for what the run's calls on this worker keep for one another.
	Shared *sync.Map
}
