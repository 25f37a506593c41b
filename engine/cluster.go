package engine

import (
	"context"
	"encoding/json"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// A Cluster runs workflows on workers elsewhere.
type Cluster interface {
	// Start begins a run.
	Start(context.Context, *Job) error
	// Sources returns the script of a run, and then the modules that it loaded.
	Sources(runID string) ([]Source, error)
	// Follow tells the audience of a run until it ends, or until it can go on only
	// after an approval that the audience does not give. It cancels the run if ctx
	// ends. Its error says that the run did not begin, or cannot be found.
	Follow(ctx context.Context, runID string, audience *Audience) (*Result, error)
}

// A Job is a run for a cluster to begin.
type Job struct {
	Bundle                 Bundle
	Plan                   *Plan
	Options                Options
	MaxParallel, MaxTokens int
	Secrets                *value.Secrets
}

// A Bundle is all that decides a plan, so that every worker builds the same one.
type Bundle struct {
	Sources []Source // the script, and then the modules that it loaded
	Flow    string
	// Readings are what the top level learned of the world, in order.
	Readings    []Reading
	Fingerprint string // of the plan

	// These narrow what workers allow. A limit of zero leaves the worker's.
	Confined, MockModel  bool
	Steps                uint64
	CallDepth, ValueSize int
}

// A Reading is what came of one look at a file, the environment or the clock.
type Reading struct {
	Builtin string
	Value   starlark.Value // frozen data, or nil
	Failure *Failure
}

// An Audience is who follows a run on a cluster. All that it is told is masked.
type Audience struct {
	Observe func(*Event)
	// Say gets each line that the script logs, and with the level "" each that it prints.
	Say func(level, text string)
	// Running gets the attempts that are under way, as they change.
	Running func([]Attempt)
	// Ask may be nil, and may give no answer.
	Ask func(ctx context.Context, path, question string) (*Answer, error)
}

// A Compiler gives a worker its scripts, with what the worker's operator grants.
type Compiler interface {
	Compile(context.Context, *Bundle) (Compiled, error)
	// LookupEnv reads a secret.
	LookupEnv(name string) (string, bool)
}

// Compiled is a bundle that is ready to run. It is safe for concurrent use.
type Compiled interface {
	Plan() *Plan
	// Secrets holds those that its code has read.
	Secrets() *value.Secrets
	// Limits bounds the tasks of a run, and the bytes of a value.
	Limits() (tasks, valueSize int)
	// RateLimits lists those that the top level made, in order.
	RateLimits() []*RateLimit
	// Serve gives body a host for calls, which ctx cancels.
	Serve(ctx context.Context, around *Surroundings, body func(Host))
	Close()
}

// Surroundings is how code on a worker reaches the rest of its run. Its functions
// may be called from many goroutines.
type Surroundings struct {
	Observe func(*Event) // may be nil
	// Say gets each Printed and Logged event, masked.
	Say func(*Event)
	// Spend adds to the tokens of the run and returns their total, which may not
	// pass MaxTokens unless that is zero.
	Spend     func(tokens int64) (total int64, err error)
	MaxTokens int
}

type packedBundle struct {
	Bundle
	Readings []packedReading
}

type packedReading struct {
	Builtin string
	Value   Packed
	Failure *PackedFailure
}

// PackBundle stores b. Equal bundles give equal references.
func (c *Codec) PackBundle(b *Bundle) Packed {
	p := packedBundle{Bundle: *b}
	for _, r := range b.Readings {
		p.Readings = append(p.Readings, packedReading{r.Builtin, c.pack(r.Value), c.packFailure(r.Failure)})
	}
	data, err := json.Marshal(p)
	must(err)
	return c.PackBytes(data, 0)
}

func (c *Codec) loadBundle(p Packed) (packed packedBundle) {
	must(json.Unmarshal(c.UnpackBytes(p), &packed))
	return packed
}

// UnpackSources returns the sources of a bundle, which needs no secret.
func (c *Codec) UnpackSources(p Packed) []Source { return c.loadBundle(p).Sources }

// UnpackBundle returns what PackBundle was given.
func (c *Codec) UnpackBundle(p Packed) *Bundle {
	packed := c.loadBundle(p)
	for _, r := range packed.Readings {
		packed.Bundle.Readings = append(packed.Bundle.Readings, Reading{r.Builtin, c.unpack(r.Value), c.unpackFailure(r.Failure)})
	}
	return &packed.Bundle
}
