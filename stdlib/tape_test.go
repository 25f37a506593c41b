package stdlib_test

import (
	"testing"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

func TestAReplayedTopLevelGetsTheSameTables(t *testing.T) {
	const source = `
table.write("a.jsonl", [{"tags": ["x"]}])
table.write("b.csv", table.rows("a.jsonl"))
rows = table.read("a.jsonl")
rows[0]["tags"].append("y")
eq([rows, csv.read("b.csv")], [[{"tags": ["x", "y"]}], [{"tags": '["x"]'}]])
`
	first := granted(t)
	first.Tape = new(effect.Tape)
	if err := execute(t.Context(), t, first, script.Limits{}, source); err != nil {
		t.Fatal(err)
	}
	again := granted(t) // whose folder is empty
	again.Tape = &effect.Tape{Readings: first.Tape.Readings, Replay: true}
	if err := execute(t.Context(), t, again, script.Limits{}, source); err != nil {
		t.Fatal(err)
	}
	if left := again.Tape.Readings; len(left) > 0 {
		t.Errorf("%d readings were not replayed", len(left))
	}
}

func TestATapeWithoutCSVReadStillReplays(t *testing.T) {
	world := granted(t)
	world.Tape = &effect.Tape{Replay: true}
	if err := world.Files.Write("a.csv", []byte("a\n1\n")); err != nil {
		t.Fatal(err)
	}
	if err := execute(t.Context(), t, world, script.Limits{}, `eq(csv.read("a.csv"), [{"a": "1"}])`); err != nil {
		t.Fatal(err)
	}
}
