package journal

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/starflow-lang/starflow"
)

// recordRun runs src in a store, however it ends.
func recordRun(t *testing.T, store *Store, src string, options ...starflow.Option) {
	t.Helper()
	prog, err := starflow.Compile("flow.star", src, append(options, starflow.WithStore(store))...)
	check(t, err)
	defer prog.Close()
	if result, err := prog.Run(t.Context()); result == nil {
		t.Error(err)
	}
}

func TestHistoryHasItemsAndFailingLines(t *testing.T) {
	store := openStore(t)
	recordRun(t, store, `
def check(ctx):
    fail("no", False)

ROWS = [{"id": 7, "note": "é" * 500}, "short"]
main = workflow([loop(loop(task(check, on_error = "continue"), over = [1, 2], name = "inner"), over = ROWS)])`)
	h, err := store.Read(Last)
	check(t, err)
	refs := h.Refs()
	items := h.Items(refs[1])
	if !strings.HasPrefix(items[0], `{"id":7,"note":"éé`) || !strings.HasSuffix(items[0], `é…"}`) || items[1] != "2" {
		t.Errorf("the items are %q", items)
	}
	if counts := h.CountIterations(refs); !slices.Equal(counts, []int{0, 2, 4, 0}) {
		t.Errorf("the counts are %v", counts)
	}
	cause := h.Task(refs[3]).Cause
	if line := h.SourceLine(cause); cause.Pos.Line != 3 || line != `fail("no", False)` {
		t.Errorf("it failed at %v: %s", cause.Pos, line)
	}
}

func TestFollowShowsABodyWithoutEffectsWhileItRuns(t *testing.T) {
	store := openStore(t)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		recordRun(t, store, `
def slow(ctx):
    time.sleep(3600)

main = workflow([lambda ctx: 1, parallel([slow, task(slow, name = "other")])])`)
	}()
	h, err := store.Follow(Last)
	for ; err != nil; h, err = store.Follow(Last) {
		time.Sleep(time.Millisecond)
	}
	statuses := func() string {
		_, err := h.ReadOn(time.Minute)
		check(t, err)
		var all []Status
		for task := range h.Tasks() {
			all = append(all, task.Status, task.Attempts[0].Status)
		}
		return fmt.Sprint(all)
	}
	for statuses() != "[completed completed running running running running]" {
		time.Sleep(time.Millisecond)
	}
	_, err = store.Cancel(t.Context(), h.ID)
	check(t, err)
	<-ended
	if got := statuses(); got != "[completed completed cancelled cancelled cancelled cancelled]" {
		t.Errorf("after a cancel, the tasks and their attempts are %s", got)
	}
	if changed, err := h.ReadOn(time.Minute); changed || err != nil {
		t.Errorf("a run at rest has changed: %v, %v", changed, err)
	}
}
