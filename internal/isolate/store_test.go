package isolate_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/engine/journal"
)

var storeErrors = []error{journal.ErrNotFound, journal.ErrRunning, journal.ErrDamaged, journal.ErrNewer, journal.ErrFull}

// A failingStore fails with one of storeErrors, when a run begins or when it ends.
type failingStore struct {
	engine.SharedStore
	which, atEnd byte
}

const failingPrefix = "failing:"

func (s failingStore) Address() []byte {
	return append(append([]byte(failingPrefix), s.which, s.atEnd), s.SharedStore.Address()...)
}

func reopenFailing(address []byte) (engine.SharedStore, error) {
	rest, ok := bytes.CutPrefix(address, []byte(failingPrefix))
	if !ok {
		return nil, errors.New("not a failing store")
	}
	store, err := journal.Reopen(rest[2:])
	return failingStore{store, rest[0], rest[1]}, err
}

func (s failingStore) Begin(setup *engine.Setup) (engine.Recording, error) {
	failure := fmt.Errorf("cannot write: %w", storeErrors[s.which])
	if s.atEnd == 0 {
		return nil, failure
	}
	recording, err := s.SharedStore.Begin(setup)
	return failingRecording{recording, failure}, err
}

type failingRecording struct {
	engine.Recording
	failure error
}

func (r failingRecording) End(result *engine.Result) error {
	return errors.Join(r.Recording.End(result), r.failure)
}

func TestAStoresErrorsKeepTheirIdentity(t *testing.T) {
	t.Parallel()
	store := journal.New(t.TempDir())
	defer store.Close()
	prog := isolated(t, `main = workflow([lambda ctx: 1])`)
	for which, want := range storeErrors {
		for atEnd := range byte(2) {
			_, err := prog.Run(t.Context(), starflow.WithStore(failingStore{store, byte(which), atEnd}))
			if !errors.Is(err, want) || errors.Is(err, starflow.ErrRefused) != (atEnd == 0) {
				t.Errorf("at the end %v: got %v, want %v", atEnd == 1, err, want)
			}
		}
	}
}

func TestAnIsolatedRunWaitsAndIsSuspended(t *testing.T) {
	t.Parallel()
	store := journal.New(t.TempDir())
	defer store.Close()
	prog := isolated(t, `main = workflow([ask("Which?", schema = {"type": "integer"}), sleep(50)], lock = "one")`)
	recorded := starflow.WithStore(store)
	first, _ := prog.Run(t.Context(), recorded, starflow.Once("", "key"))
	if waits := first.Waits(); len(waits) != 1 || waits[0].Check([]byte("1")) != nil || waits[0].Check([]byte("[]")) == nil {
		t.Fatalf("got the waits %+v", waits)
	}
	_, err := prog.Run(t.Context(), recorded, starflow.Once("", "key"))
	if duplicate, ok := errors.AsType[*journal.DuplicateError](err); !ok || duplicate.RunID != first.RunID {
		t.Errorf("a second start gave %v", err)
	}
	if second, _ := prog.Run(t.Context(), recorded, starflow.ParkAfter(0)); second.Status != starflow.Waiting || second.Waits() != nil {
		t.Errorf("a run behind the lock is %s, at %v", second.Status, second.Waits())
	}

	if _, err := store.Answer(first.RunID, "", "ann", []byte("1")); err != nil {
		t.Fatal(err)
	}
	asleep := make(chan struct{})
	handle := prog.Start(t.Context(), recorded, starflow.Resume(first.RunID), starflow.Observe(func(e starflow.Event) {
		if e.Kind == starflow.TaskStarted && e.Step() == "sleep" {
			close(asleep)
		}
	}))
	<-asleep
	handle.Suspend()
	result, _ := handle.Wait()
	if run, err := store.Get(first.RunID); result.Status != starflow.Waiting || run.Due.IsZero() {
		t.Errorf("the suspended run is %s, and stored as %+v (%v)", result.Status, run, err)
	}
}
