// Package script runs Starlark in Starflow's dialect: it parses and loads
// files, bounds and cancels threads, keeps shared globals free of data races,
// defines builtins, and turns Starlark's errors into diagnostics.
package script

import (
	"cmp"
	"math"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/value"
)

// Limits bound what a script may use. A zero field stands for its default.
type Limits struct {
	// SourceSize is the most bytes in one source file. Default 16 MiB.
	SourceSize int
	// Steps is the most Starlark instructions in one call of a handler, or in
	// the top level of a file. Default 2,000,000,000.
	Steps uint64
	// CallDepth is the most nested Starlark calls. Default 5,000.
	CallDepth int
	// Tasks is the most tasks in one run. Default 10,000,000; at most 2³¹ − 1.
	Tasks int
	// ValueSize is the most bytes in one output or variable. Default 256 MiB.
	ValueSize int
}

// OrDefaults returns l with its zero fields filled in.
func (l Limits) OrDefaults() Limits {
	return Limits{
		SourceSize: cmp.Or(l.SourceSize, 16<<20),
		Steps:      cmp.Or(l.Steps, 2_000_000_000),
		CallDepth:  cmp.Or(l.CallDepth, 5000),
		Tasks:      min(cmp.Or(l.Tasks, 10_000_000), math.MaxInt32),
		ValueSize:  cmp.Or(l.ValueSize, 256<<20),
	}
}

// Config is what an [Instance] is made from.
type Config struct {
	Limits Limits
	// Predeclared holds the names that every file sees. Its values must be immutable.
	Predeclared starlark.StringDict
	// Bundled maps the bare names that load accepts to their source.
	Bundled map[string]string
	// ReadFile reads a loaded file, given its slash-separated path joined to
	// the folder of the loading file. It should read no more than limit+1 bytes.
	ReadFile func(name string, limit int) ([]byte, error)
	// Tolerance is nil unless the script is only being checked.
	Tolerance *Tolerance
	// MockedModel says that no real model is asked, so a YAML file may name tools that are missing.
	MockedModel bool
	// Preview, unless it is nil, sees each file before any of it runs.
	Preview func(*syntax.File)
}

// An Instance is a script and the modules that it loaded, with their globals.
//
// Until Freeze, the globals are mutable and one lock guards them all: a thread
// holds it while it runs Starlark, and lets go only inside [Thread.Blocking].
// After Freeze, threads run at once and take no lock.
type Instance struct {
	config Config

	lock    sync.Mutex
	frozen  bool
	modules map[string]starlark.StringDict // the globals of each loaded file
	loading []string                       // the files whose top level is running, outermost first
	loads   int                            // how many load statements are running
	kept    []starlark.Value               // what Freeze will freeze

	sourcesLock sync.Mutex
	sources     []Source
	typed       []string // the lines entered at a prompt
}

// NewInstance returns an instance in which nothing has run.
func NewInstance(config Config) *Instance {
	config.Limits = config.Limits.OrDefaults()
	return &Instance{config: config, modules: map[string]starlark.StringDict{}}
}

// Limits returns the limits in force, with no field zero.
func (in *Instance) Limits() *Limits { return &in.config.Limits }

func (in *Instance) preview(file *syntax.File) {
	if in.config.Preview != nil {
		in.config.Preview(file)
	}
}

// Frozen reports whether Freeze has been called.
func (in *Instance) Frozen() bool { return in.frozen }

// Freeze makes every global read-only. No thread may be running.
func (in *Instance) Freeze() {
	value.Freeze(in.kept...)
	in.frozen = true
	in.kept = nil
}
