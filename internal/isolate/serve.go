package isolate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

// A StoreOpener opens the store at an address that [engine.SharedStore] gave.
type StoreOpener = func(address []byte) (engine.SharedStore, error)

// served is set once Serve has been called. An executable that never calls it
// would, as a child, run its main a second time.
var served atomic.Pointer[[]StoreOpener]

func checkServing() error {
	if served.Load() == nil {
		return errors.New("an isolated script needs a call of starflow.ServeIsolated() at the top of main, or of TestMain")
	}
	return nil
}

// A Program is a script whose top level has run in the child.
type Program interface {
	Summary() Summary
	// Run's error says why the run did not begin.
	Run(context.Context, *Run) error
	Answer(Query) (Response, error)
}

// A Loader runs a script's top level, with what guest has of the host's. It may
// return both a program and an error.
type Loader func(ctx context.Context, guest *Guest, byScript *Run) (Program, error)

// Serve returns at once in a parent. In a child it does the parent's jobs, and
// ends the process as soon as the parent lets go or dies.
func Serve(load Loader, stores []StoreOpener) {
	text, isChild := os.LookupEnv(childVariable)
	if !isChild {
		served.Store(&stores)
		return
	}
	memory, err := strconv.Atoi(text)
	if err == nil {
		closeInherited()
		err = limitMemory(memory)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot limit the memory of an isolated script:", err)
		os.Exit(2)
	}
	signal.Ignore(os.Interrupt, syscall.SIGTERM) // a service manager signals every process, and cleanup must run
	out := os.Stdout
	os.Stdout = os.Stderr
	_, _ = io.WriteString(out, greeting)
	s := &server{conn: newConn(bufio.NewReader(os.Stdin), out), load: load, stores: stores}
	s.errors, s.context = new(errorCodec), func(uint64) context.Context { return context.Background() }
	loadScript.serve(&s.side, s.loadScript)
	runWorkflow.serve(&s.side, s.runWorkflow)
	askProgram.serve(&s.side, s.askProgram)
	for err == nil {
		err = s.receive(&s.side)
	}
	fmt.Fprintln(os.Stderr, "the host has gone:", err)
	os.Exit(2)
}

// A server is the child's side.
type server struct {
	*conn
	side
	load    Loader
	stores  []StoreOpener
	guest   *Guest
	program Program
}

func (s *server) loadScript(r *request, l loading) (out loaded, err error) {
	if s.guest, err = newGuest(s.conn, &l); err != nil {
		return out, err
	}
	run, err := s.newRun(&l.Run)
	if err != nil {
		return out, err
	}
	defer run.close()
	if s.program, err = s.load(r.ctx, s.guest, run); s.program != nil {
		out = s.guest.loaded()
		summary := s.program.Summary()
		out.Flows, out.HadEffects, out.Unfinished = summary.Flows, summary.HadEffects, s.errors.packFaults(summary.Unfinished)
	}
	return out, err
}

func (s *server) runWorkflow(r *request, wanted running) (afterRun, error) {
	run, err := s.newRun(&wanted)
	if err != nil {
		return afterRun{}, err
	}
	defer run.close()
	err = s.program.Run(r.ctx, run)
	return afterRun{Worn: isWorn()}, err
}

func (s *server) askProgram(_ *request, query Query) (packed packedResponse, err error) {
	response, err := s.program.Answer(query)
	if err == nil && response.Data != nil {
		packed.Data, err = Encode(response.Data)
	}
	packed.Faults = s.errors.packFaults(response.Faults)
	return packed, err
}

// A Run is what the parent asks of a run, in the child, and the way to report on it.
type Run struct {
	Settings Settings
	// Variables is nil if there are none.
	Variables map[string]any
	// Store is nil unless the run is recorded.
	Store engine.SharedStore
	// Ask is nil unless the host answers approvals.
	Ask builtins.Asker

	reporter
}

func (s *server) newRun(wanted *running) (run *Run, err error) {
	s.errors.store = nil
	run = &Run{Settings: wanted.Settings, reporter: reporter{guest: s.guest, errors: s.errors, observed: wanted.Observed, watched: wanted.Watched}}
	if wanted.Asks {
		run.Ask = func(ctx context.Context, path, message string) (*engine.Answer, error) {
			given, err := askApproval.call(ctx, s.conn, question{path, message})
			return given.Answer, err
		}
	}
	if run.Variables, err = DecodeVariables(wanted.Variables); err != nil || wanted.Store == nil {
		return run, err
	}
	for _, open := range s.stores {
		if run.Store, err = open(wanted.Store); err == nil {
			break
		}
	}
	if err == nil {
		s.errors.store, run.Store = run.Store, watchedStore{run.Store, s.conn}
	}
	return run, err
}

// A watchedStore also tells the parent when another process cancels a run, in
// case the run does not stop.
type watchedStore struct {
	engine.SharedStore
	conn *conn
}

func (s watchedStore) watch(setup engine.Setup) *engine.Setup {
	cancel := setup.Cancel
	setup.Cancel = sync.OnceFunc(func() {
		cancel()
		noteCancel.notify(s.conn, none{})
	})
	return &setup
}

func (s watchedStore) Begin(setup *engine.Setup) (engine.Recording, error) {
	return s.SharedStore.Begin(s.watch(*setup))
}

func (s watchedStore) Resume(setup *engine.Setup, how engine.Resumption) (engine.Recording, error) {
	return s.SharedStore.Resume(s.watch(*setup), how)
}

func (r *Run) close() {
	if r.stopPulse(); r.Store != nil {
		_ = r.Store.Close() // all is committed
	}
}

// DecodeVariables returns the variables of a dict that [Encode] was given, or nil for no data.
func DecodeVariables(data []byte) (map[string]any, error) {
	if data == nil {
		return nil, nil
	}
	dict, err := value.Decode(data, nil)
	if err != nil {
		return nil, err
	}
	variables := map[string]any{}
	for name, v := range dict.(*starlark.Dict).Entries() {
		variables[string(name.(starlark.String))] = v
	}
	return variables, nil
}
