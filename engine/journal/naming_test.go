package journal

import (
	"testing"

	"github.com/starflow-lang/starflow"
)

func TestRowsOutlastAChangeOfTheirLoopsKey(t *testing.T) {
	b := newBench(t, `
def pay(ctx):
    note(ctx.variables["item"]["id"])
rows = [{"id": "a", "other": "b"}, {"id": "b", "other": "a"}]
main = workflow([loop(lambda ctx: None, over = rows, key = "{{item.id}}"), loop(pay, over = rows, name = "l")])`)
	keys := b.keys()
	b.want(starflow.Completed, "", "a b")
	b.edit(`name = "l"`, `name = "l", key = "{{item.id}}"`)
	b.want(starflow.Completed, "", "", resume, force)
	b.edit(`"l", key = "{{item.id}}"`, `"l", key = "{{item.other}}"`)
	b.edit(`rows = [`, `rows = [{"id": "c", "other": "c"}, `)
	b.want(starflow.Completed, "", "c", resume, force)

	b.edit(`"other": "b"`, `"other": "b", "sum": 1`)
	b.want(starflow.Completed, "", "a", resume, force)
	if keys["a"][0] != keys["a"][1] {
		t.Errorf("the corrected row has another key: %v", keys)
	}

	b.edit(`, key = "{{item.other}}"`, "")
	b.want(starflow.Completed, "", "", resume, force)
	b.edit(`pay, over = rows`, `pay, over = rows + rows[:1]`)
	b.want(starflow.Completed, "", "c", resume, force)
	if keys["c"][0] == keys["c"][1] {
		t.Errorf("two rows share a key: %v", keys)
	}
}
