package journal

import (
	"context"

	"github.com/starflow-lang/starflow/engine"
)

const lingerSuffix = ".linger"

// Linger says that this process, which is running a run, will have more to do
// for it once it has ended, such as posting its result. That lasts until done
// is called, or the process dies. It keeps nobody from resuming the run.
func (s *Store) Linger(runID string) (done func(), err error) { return s.hold(runID + lingerSuffix) }

// WaitIdle is [Store.Wait], and then waits for a process that lingers.
func (s *Store) WaitIdle(ctx context.Context, id string) (Run, error) {
	run, err := s.Wait(ctx, id)
	for lingers := true; lingers && err == nil; {
		lingers, err = s.isHeld(run.ID + lingerSuffix)
		if lingers && err == nil {
			err = engine.WallClock{}.Sleep(ctx, tick/5)
		}
	}
	return run, err
}
