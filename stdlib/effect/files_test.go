package effect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/starflow-lang/starflow/engine"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkFile(t *testing.T, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(name); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

// linkedTree enters a new folder with private.txt, and out/ with links that leave it.
func linkedTree(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links and Unix permissions")
	}
	t.Chdir(t.TempDir())
	must(t, errors.Join(
		os.WriteFile("private.txt", []byte("private"), 0o600), os.Mkdir("out", 0o777),
		os.Symlink("..", "out/up"), os.Symlink("../private.txt", "out/link"), os.Symlink("../new.txt", "out/dangling")))
}

func TestPathsCannotLeaveTheirFolder(t *testing.T) {
	linkedTree(t)
	absolute, _ := filepath.Abs("private.txt")
	rooted, data := DirFiles("out", true), []byte("x")
	for _, name := range []string{"../private.txt", "a/../../private.txt", absolute, "up/private.txt", "up/new/x", "link", "dangling", ""} {
		_, read := rooted.ReadFile(name, 100)
		for i, err := range []error{
			read, rooted.Write(name, data), rooted.Append(name, data), rooted.Mkdir(name),
			AllFiles().WriteWithin("out", name, data), DirFiles(".", true).WriteWithin("out/", name, data),
		} {
			if err == nil || engine.AsFailure(err).Kind != engine.Permanent {
				t.Errorf("%q, operation %d: got %v, want a permanent failure", name, i, err)
			}
		}
	}
	if rooted.Remove("up/private.txt", true) == nil {
		t.Error("removed a file outside the root")
	}
	checkFile(t, "private.txt", "private")
	if entries, _ := os.ReadDir("."); len(entries) != 2 {
		t.Errorf("the outer folder holds %v", entries)
	}
}

func TestWriteKeepsPermissionsAndLinks(t *testing.T) {
	linkedTree(t)
	must(t, os.Chmod("private.txt", 0o660))
	must(t, AllFiles().Write("out/link", []byte("new")))
	checkFile(t, "private.txt", "new")
	if info, _ := os.Stat("private.txt"); info.Mode().Perm() != 0o660 {
		t.Errorf("the mode became %v", info.Mode())
	}
	must(t, AllFiles().WriteWithin("made/too", "a/b.txt", []byte("deep")))
	checkFile(t, "made/too/a/b.txt", "deep")
	absolute, _ := filepath.Abs("out/c.txt")
	must(t, DirFiles("out", true).Write(absolute, []byte("inside")))
	checkFile(t, "out/c.txt", "inside")
	if AllFiles().Write("made", nil) == nil {
		t.Error("a folder was overwritten")
	}
}

func TestTildeMakesNoFolder(t *testing.T) {
	dir := t.TempDir()
	files := DirFiles(dir, true)
	for _, err := range []error{files.Write("~/a", nil), files.WriteWithin("~", "a", nil), files.Append("~/a", nil), files.Mkdir("~/a")} {
		if err == nil {
			t.Error("a path that starts with ~/ was accepted")
		}
	}
	must(t, files.Write("~a", nil))
}

func TestReadOnlyGrants(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "a"), []byte("12345"), 0o666))
	for _, files := range []*Files{DirFiles(dir, false), FSFiles(fstest.MapFS{"a": {Data: []byte("12345")}})} {
		if got, err := files.ReadFile("./a", 2); string(got) != "123" {
			t.Errorf("got %q and %v, want one byte past the limit", got, err)
		}
		if _, err := files.ReadFile("b", 2); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v for a missing file", err)
		}
		if files.WriteWithin("", "a", nil) == nil || files.Remove("a", false) == nil {
			t.Error("a read-only grant allowed a change")
		}
	}
}

func TestOnlyPassingErrorsAreRetried(t *testing.T) {
	for errno, want := range map[syscall.Errno]engine.FailureKind{
		syscall.ENOENT: engine.Permanent, syscall.EACCES: engine.Permanent, syscall.ENOSPC: engine.Permanent,
		syscall.EIO: engine.Transient, syscall.EMFILE: engine.Transient,
	} {
		if got := engine.AsFailure(FileError("read", "a", &fs.PathError{Err: errno})).Kind; got != want {
			t.Errorf("%v: got kind %v, want %v", errno, got, want)
		}
	}
}

func TestConcurrentChangesStayWhole(t *testing.T) {
	const writers, size = 8, 1 << 18
	files := DirFiles(t.TempDir(), true)
	isWhole := func(piece []byte) bool { return len(piece) == size && bytes.Count(piece, piece[:1]) == size }
	var group sync.WaitGroup
	for i := range byte(writers) {
		group.Go(func() {
			data := bytes.Repeat([]byte{i}, size)
			err := errors.Join(files.Append("a/log", data), files.Write("b/file", data))
			if got, _ := files.ReadFile("b/file", size); err != nil || !isWhole(got) {
				t.Errorf("read a partial file; error %v", err)
			}
		})
	}
	group.Wait()
	log, err := files.ReadFile("a/log", writers*size)
	must(t, err)
	for i := range writers {
		if !isWhole(log[i*size : (i+1)*size]) {
			t.Fatal("appends were mixed")
		}
	}
}

func TestCancellationEndsReadOfPipe(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/fd to open a pipe anew")
	}
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := AllFiles().ReadUntil(ctx, fmt.Sprint("/dev/fd/", r.Fd()), 10); err == nil {
		t.Error("the read succeeded")
	}
}
