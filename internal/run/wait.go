package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// planWaits decides how the run waits. Its error says that the run needs a store, and has none.
func (j *job) planWaits() error {
	options := j.options
	j.walk.Resumable = options.Store != nil && !j.byScript
	j.launch.Unreachable = !j.walk.Resumable
	j.walk.LongestNap = cmp.Or(options.LongestNap, engine.LongestNap)
	if options.Parks {
		j.walk.LongestNap = options.ParkAfter
	}

	world := j.instance.Runtime.World
	var err error
	j.lock, err = j.launch.Plan.LockName(j.walk.Variables)
	switch {
	case err != nil:
		return world.Secrets.MaskError(err)
	case options.Store != nil || world.Mode == effect.Testing:
		return nil
	case options.Key != "":
		return errors.New("a key starts a run once in a store, and this run is not recorded")
	case j.lock != "":
		const needsStore = "the workflow has the lock %s, which only a recorded run can hold, and this run is not recorded"
		return fmt.Errorf(needsStore, world.Secrets.Mask(j.lock))
	}
	return nil
}

// keyScope tells apart the workflows of one script, whichever of their names chose them.
func (j *job) keyScope() string {
	if j.options.Key == "" {
		return ""
	}
	in := j.instance
	for _, name := range Flows(in.globals) {
		if in.step(name) == j.launch.Step && in.main != j.launch.Step {
			return j.options.KeyScope + "#" + name
		}
	}
	return j.options.KeyScope
}

// awaitLock returns nil once the run may begin. Otherwise it returns the result of
// a run that has not had its turn, and so has nothing to undo or to clean up.
func (j *job) awaitLock(ctx context.Context) *engine.Result {
	giveUp := j.options.Suspension
	if giveUp == nil || !j.walk.Resumable {
		giveUp = context.Background()
	}
	if j.lock != "" && j.options.Parks && j.walk.Resumable && !j.walk.Abandoned {
		var cancel context.CancelFunc
		giveUp, cancel = context.WithTimeout(giveUp, j.options.ParkAfter)
		defer cancel()
	}
	failure := j.recording.AwaitLock(ctx, giveUp)
	if j.lock != "" && j.options.OnTurn != nil {
		j.options.OnTurn()
	}
	if failure == nil {
		return nil
	}
	status := engine.Cancelled
	if failure.Kind == engine.Parked {
		status = engine.Waiting
	}
	return j.launch.Plan.Unfinished(j.walk.RunID, status, failure.Message, nil)
}
