package journal

import (
	"bytes"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/starflow-lang/starflow"
)

// Each folder testdata/formatN holds a store as format N wrote it, which every
// later version must read and resume. None is ever written again.
var writeFixture = flag.Bool("write-fixture", false, "write the store of the current format to testdata, which must not have one")

func fixtureBench(t *testing.T, folder string, store *Store) *bench {
	src, err := os.ReadFile(filepath.Join(folder, "flow.star"))
	check(t, err)
	return &bench{t: t, store: store, src: string(src), switches: map[string]bool{}, options: []starflow.Option{
		starflow.AllowReadFiles(folder), environment(map[string]string{"TOKEN": "made-up \"key\"\nsecond line"}),
	}}
}

func (b *bench) killResumeAt(note string, options ...starflow.Option) {
	usual := b.options
	b.options = append(options, usual...)
	b.killAt(note)
	b.options = usual
}

func TestWriteFixture(t *testing.T) {
	folder := filepath.Join("testdata", fmt.Sprint("format", len(migrations())))
	if _, err := os.Stat(filepath.Join(folder, "runs.db")); *writeFixture == (err == nil) {
		t.Fatalf("%s must have a store, which -write-fixture writes once: %v", folder, err)
	} else if err == nil {
		return
	}
	b := fixtureBench(t, folder, openStore(t))
	inbox := fixtureBench(t, folder, b.store)
	scratch := t.TempDir()
	check(t, os.WriteFile(filepath.Join(scratch, "inbox.txt"), []byte("old\n"), 0o600))
	inbox.options = append(inbox.options, starflow.AllowFiles(scratch))
	inbox.want(starflow.Failed, "", "", starflow.Flow("overwrites"))

	_, _ = b.run(starflow.Flow("mended"))
	b.switches["mended"] = true
	b.want(starflow.Completed, "", "tidy", resume, starflow.Force())
	b.killResumeAt("tidy", starflow.Flow("halted"))

	b.switches["mended"] = false
	b.want(starflow.Waiting, "a", "flakya flakya flakyb flakyb inner make tidy", starflow.Input("given"), starflow.Note("key", "text"))
	b.approve("")
	b.killResumeAt("push", resume)
	b.want(starflow.Waiting, "", "", resume, starflow.Skip("push"))
	b.approve("")

	kinds := map[recordKind]bool{}
	check(t, b.store.read(func(t *session) {
		t.each(func(rows *sql.Rows) error {
			var batch []byte
			err := rows.Scan(&batch)
			return errors.Join(err, eachRecord(batch, func(kind recordKind, _ []byte) error { kinds[kind] = true; return nil }))
		}, "SELECT batch FROM log")
	}))
	if len(kinds) != int(recordOutworn) {
		t.Fatalf("the store has only these kinds of record: %v", kinds)
	}
	check(t, b.store.Close())
	data, err := os.ReadFile(b.store.file())
	if check(t, err); bytes.Contains(data, []byte("second line")) {
		t.Fatal("the store holds the secret")
	}
	check(t, os.WriteFile(filepath.Join(folder, "runs.db"), data, 0o644))
}

func TestFormat1(t *testing.T) {
	const folder = "testdata/format1"
	copied := t.TempDir()
	check(t, os.CopyFS(copied, os.DirFS(folder)))
	store, err := Open(copied, Keep(Retention{}))
	check(t, err)
	defer store.Close()
	runs, err := store.List(0)
	if check(t, err); len(runs) != 4 || runs[0].Status != Waiting || runs[1].Status != Interrupted || runs[2].Status != Completed {
		t.Fatalf("got %+v", runs)
	}
	b := fixtureBench(t, folder, store)
	var tasks []string
	for task := range b.history().Tasks() {
		tasks = append(tasks, fmt.Sprint(task.Path, ":", task.Status, ":", len(task.Attempts)))
	}
	const want = "[make:completed:1 workflow/step_1:completed:1 workflow/step_2:completed:1 loop[0]/flaky:completed:2 loop[1]/flaky:failed:2 " +
		"first:completed:2 push:completed:1 second:waiting:1]"
	if notes, err := store.Notes(Last, nil); fmt.Sprint(tasks) != want || notes["key"] != "text" {
		t.Errorf("got %v and %v (%v)", tasks, notes, err)
	}
	b.want(starflow.Failed, `[true,"given",["a",null]]`, "", resume)
	b.want(starflow.Completed, "won", "tidy", starflow.Resume(runs[1].ID))
	// What each task read is compared only after something has run anew.
	b.want(starflow.Failed, `[true,"given",["a",null]]`, "make", resume, starflow.Rerun("make"))
	b.switches["mended"] = true
	b.want(starflow.Completed, `["old"]`, "", starflow.Resume(runs[3].ID))
}
