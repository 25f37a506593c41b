//go:build unix

package shell

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// sameAsBash compares a script's stdout, exit code and files, and whether it
// wrote to stderr, with those of bash.
func sameAsBash(t *testing.T, r *rig, script string) {
	t.Helper()
	var code int
	var stdout, stderr string
	outcome := func() (summary string) {
		_ = filepath.WalkDir(r.dir, func(path string, entry fs.DirEntry, _ error) error {
			text, _ := os.ReadFile(path)
			info, _ := entry.Info()
			summary += fmt.Sprintf(" %s %v %q", strings.TrimPrefix(path, r.dir), info.Mode(), text)
			return nil
		})
		return fmt.Sprintf("code %d, stdout %q, stderr %t, files%s", code, stdout, stderr != "", summary)
	}
	reset := func() {
		if err := os.RemoveAll(r.dir); err != nil || os.MkdirAll(filepath.Join(r.dir, "sub"), 0o700) != nil {
			t.Fatal("cannot reset the folder", err)
		}
	}

	reset()
	bash := exec.Command("bash", "--norc", "-e", "-o", "pipefail", "-c", script)
	var out, errs strings.Builder
	bash.Dir, bash.Stdout, bash.Stderr = r.dir, &out, &errs
	bash.Env = []string{"PATH=" + os.Getenv("PATH"), "PWD=" + r.dir, "GIVEN=a  b"}
	_ = bash.Run()
	code, stdout, stderr = bash.ProcessState.ExitCode(), out.String(), errs.String()
	want := outcome()

	reset()
	run, _ := Module().Attr("run")
	result, err := r.call(run, script, named{"env": named{"GIVEN": "a  b"}})
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	fields := result.(*value.Struct).Fields()
	stdout, stderr = value.Text(fields[0].Value), value.Text(fields[1].Value)
	code, _ = starlark.AsInt32(fields[2].Value)
	if got := outcome(); got != want {
		t.Errorf("%s\n got %s\nwant %s", script, got, want)
	}
}

func TestSameAsBash(t *testing.T) {
	r := newRig(t)
	for _, script := range []string{
		`cd ""; echo ok`, `false | cat; echo no`, `! ls`, `ls &`, `ls nope`, `nope`, `./nope`, `./sub`, `sub/../sub`,
		`""`, `echo --version`, `test --help`, `pwd`, `exit 300`, `time ls`, `A=1 printenv A`, `printenv GIVEN`,
		`ls s*`, `ls ~nobody`, "ls \\\n sub", "ls sub\r\n", "ls # c \\\nls", `sh -c 'kill -PIPE $$' || exit 5`,
		`ls {sub,.}`, `ls -d $'\x73ub'`,
		`echo 'echo "$1"' > f; chmod +x f; ./f a`, `echo ` + strings.Repeat("a", 2*longestArgument) + ` $((1))`,
	} {
		sameAsBash(t, r, script)
	}
}

func TestSimpleCommandsGetTheWordsThatBashGives(t *testing.T) {
	pieces := []string{
		"a", " ", " ", `\ `, `\\`, `\"`, `\$`, `\a`, `'b \ "'`, `"c \a \" \$ \\ '"`, `""`, `''`, "#", "=", "é", "!",
		"]", "}", "%", "\t", "\"\n\"", `"$"`, "\\\n", "*", "~", "$GIVEN", "{a,b}", `$'\t'`, `\*`,
	}
	random := rand.New(rand.NewPCG(3, 4))
	r := newRig(t)
	direct := 0
	for range 150 {
		script := `env printf '<%s>' `
		for range 1 + random.IntN(5) {
			script += pieces[random.IntN(len(pieces))]
		}
		c, err := r.build(script, nil)
		if err == nil && c.direct {
			sameAsBash(t, r, script)
			direct++
		}
	}
	if direct < 50 {
		t.Errorf("only %d commands ran directly", direct)
	}
}

func TestWithoutBash(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := newRig(t).run(`date; date`, nil, nil)
	wantError(t, err, "needs bash")
}

func TestAProgramWithoutAFirstLineRunsInBash(t *testing.T) {
	r := newRig(t)
	if err := os.WriteFile(filepath.Join(r.dir, "f"), []byte(`echo "$1"`), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, command := range []any{"./f 'a b'", []string{"./f", "a b"}} {
		if got, err := r.run(command, nil, nil); got != "a b" {
			t.Errorf("%v: got %q, %v", command, got, err)
		}
	}
}

func TestAnExportedFunctionWinsOverAProgram(t *testing.T) {
	got, err := newRig(t).run("ls", named{"env": named{"BASH_FUNC_ls%%": "() { echo function; }"}}, nil)
	if got != "function" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestCommentHidesNoCode(t *testing.T) {
	_, err := newRig(t).build("echo $(date) # note \\\neval {{v}}", nil)
	wantError(t, err, "eval")
}
