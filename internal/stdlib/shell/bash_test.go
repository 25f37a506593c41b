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
// wrote to stderr, with those of bash. It reports whether the script was portable.
func sameAsBash(t *testing.T, r *rig, script string) bool {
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
	tree, _ := parse(script)
	return needsBash(tree, script) == ""
}

var portableScripts = []string{
	`echo a\ b "c\"d\e" 'f\g' "" \$ a#b # c`, "echo a \\\n  b \"c\\\nd\" 'e\\\nf'", `echo -n a; echo -nn - -x; echo --; echo`,
	`X=-e; echo "$X" 'a\tb'`, `printf '%s-%s\n' a b c; printf 'x%%\t\\'; printf '%s'`, `printf 'a\n' b c`,
	`false | cat; echo no`, `sh -c 'exit 3' | sh -c 'exit 4' | true`, `echo a | cat 2>&1 | tr a b | cat`, `yes | head -n 1`, `false && true; echo yes`, `false || false; echo no`,
	`! true; echo yes`, `! false`, `true && false && true`, `false | true || echo rescued`, `exit 300`, `echo a; exit 0; echo b`, `false || exit 4; echo no`,
	`if false; then echo a; elif false | true; then echo b; else echo c; fi`, `if false; then :; fi`, `if true; then false; echo no; fi`,
	`if { false; true; }; then echo yes; fi`, `{ false; echo on; } || echo off`, `if exit 3; then echo a; else echo b; fi`, `false || { echo a; exit 2; }`,
	`for x in a "b c"; do echo "$x"; false; done`, `for x in; do :; done`, `for x in a b; do exit 1; done`, `for GIVEN in a; do printenv GIVEN; done`,
	`A=1 B="$A" printenv A B; echo "[$A]"; printenv A`, `GIVEN=c printenv GIVEN; printenv GIVEN`, `GIVEN=c; printenv GIVEN | cat`, `A=1; printenv A`,
	`export A="$GIVEN"; printenv A | cat; A=2; printenv A`, `A=$GIVEN; echo "$A" "${A}x" "$HOME"`, `A=1 echo "[$A]"`, `PATH=/nowhere ls`, `A=1 true; echo "$A"`,
	`echo a > f; echo b >> f; cat < f; cat f nope &> g || true`, `echo a 2>&1 >&2`, `ls nope 2>&1 >f | wc -l`, `cat < nope; echo no`, `echo a > sub; echo no`,
	`echo a > "$NONE"`, `echo a > /dev/null`, `F=/dev/stderr; echo a > "$F"`, `F=/dev/stdin; echo a | cat < "$F"`, `! cat < nope`,
	`cd sub; pwd; echo a > f; printenv PWD; cd ..; ls`, `cd nope; echo no`, `nope`, `./nope`, `./sub`, `echo a > f; ./f`, `""`,
	`echo 'echo "$1"' > f; chmod +x f; ./f a`, `sh -c 'kill -PIPE $$' || exit 5`,
	"cat <<E\n\n$GIVEN \\$ \\\\ \\\" \\a ~ '\nE", "cat <<'E'\n$GIVEN \\$ \\\\\nb\nE", "cat <<E\nE", "cat <<E | tr a b\na\nE", `cat <<< "$GIVEN"`,
	`[ a = a ] && [ ! a = b ] && [ -d sub ] && [ ! -f sub ] && test -z "" && test a && echo yes`, `[ ]`, `[ a`, `[ x -eq 0 ]`, `[ 1 -lt 2 ]`, `[ -e "" ]`, `[ ! ! ]`,
	"echo a # c \\\necho b", "A=1 #\\\necho b", "echo a \\\n  # b \\\n  # c \\\n  echo d", "if true; then echo a # c \\\necho b; fi", "echo a | cat # c \\\necho b",
	`cd sub; printenv OLDPWD`, `cd nope/..; pwd`, `touch f; cd f/..`, `cd sub/../sub/..; pwd`, `cd /..; pwd`, `cd sub; rmdir ../sub; cd ..; pwd`,
	`mkdir sub/a sub/b; ln -s sub/a l; cd l/../b; ls ..`, `mkdir sub/a; ln -s sub/a l; cd l; cd ../a; ls ..`, `mkdir sub/a; ln -s sub/a l; cd l; cd ..; pwd`,
	`mkdir sub/a; ln -s sub/a l; echo 'echo in' > sub/p; echo 'echo out' > p; chmod +x p sub/p; l/../p; PATH=l/.. p`,
	`echo : > p; chmod +x p; nope/../p`, `echo : > p; chmod +x p; ./p/`, `echo : > p; PATH=. p`, `PATH=. sub`,
	`echo 'echo a' > p; chmod +x p; touch sub/p; PATH=sub: p`, `echo 'echo a' > sub/p; chmod +x sub/p; export HOME=.; PATH='~/sub'; p`,
}

func TestSameAsBash(t *testing.T) {
	r := newRig(t)
	for _, script := range portableScripts {
		if !sameAsBash(t, r, script) {
			t.Errorf("%s: needs bash", script)
		}
	}
	// In most of these the interpreter would differ.
	for _, script := range []string{
		`printf '%.2f|%5s|%q\n' 1.5 é 'a b'`, `echo -e 'a\cb'`, `x=a\ b; echo "$x"`, `echo $((1/0)); echo on`, `x=$(false; echo a); echo $x`,
		`umask 077; echo a > f`, `sleep 5 & kill $!; wait $! || echo $?`, `exec 3> f; echo a >&3`, `trap 'echo bye' EXIT TERM; false`,
		`echo a | read x; echo "[$x]"`, `true | cd sub; pwd`, `if true; then false && true; fi; echo on`, `! false | false; echo on`,
		`for x in a b; do if true; then break; echo no; fi; done`, `f() { false; return; }; f || echo $?`, `x='*a'; echo "${x#"*"}"`,
		`IFS=, read a b c <<< 1,,3; echo "[$b]"`, `echo a > f; echo "$(cat f)" > f`, `echo a > /dev/stderr`, `touch a B; echo *`, "echo 'a\r\nb'",
		"cat <<E\na\\\nb\nE", "cat <<'E'\na\\\nb\nE", `echo ` + strings.Repeat("a", 2*longestArgument) + ` $((1))`,
		`A=1 A=2 true; echo "[$A]"`, `! exit 0`, `X=exit; ! "$X" 0`, `A=f > "$A"`, `A=1 < nope || echo "[$A]"`, `export A={a,b}; echo "$A"`,
		"echo a\\\\\\\nb", "echo \"a\\\\\\\nb\"", "cat <<E\n\\\nE\nE", "cat <<'A'B\n$GIVEN \\$\nAB", "cat <<E\n${GIVEN}E\necho x\nE",
		`echo a | cat >&2 | cat; echo b >&2`, `true | false | true`,
	} {
		sameAsBash(t, r, script)
	}
}

func TestRandomScriptsSameAsBash(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var statement func(depth int) string
	statement = func(depth int) string {
		if depth == 0 {
			return pick("true", "false", "false", `echo "$A"`, "echo b", "A=1", `A="$A."`, "! true", "! false", "exit 2", "echo c >> f",
				"false | true", "true | false", "cd sub", "test -f f", "true < nope")
		}
		var filled strings.Builder
		for _, c := range pick("@", "@ && @", "@ || @", "{ @; @; }", "if @; then @; fi", "if @; then @; else @; fi", "for A in 1 2; do @; done") {
			if c == '@' {
				filled.WriteString(statement(random.IntN(depth)))
			} else {
				filled.WriteRune(c)
			}
		}
		return filled.String()
	}
	r := newRig(t)
	for compared := 0; compared < 150; {
		script := statement(3) + "; " + statement(3)
		if tree, _ := parse(script); needsBash(tree, script) == "" {
			sameAsBash(t, r, script)
			compared++
		}
	}
}

func TestWithoutBash(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	r := newRig(t)
	if got, err := r.run(`for x in {{v}}; do [ "$x" = a ] || echo "$x"; done`, nil, named{"v": []string{"a", "b"}}); got != "b" {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := r.run(`echo "$(date {{v}})"`, nil, named{"v": ""})
	wantError(t, err, "needs bash for `$(date {{v}})`")
}

func TestCommentHidesNoCode(t *testing.T) {
	_, err := newRig(t).build("echo $(date) # note \\\neval {{v}}", nil)
	wantError(t, err, "eval")
}

func TestExitByAVariableNeverCarriesOn(t *testing.T) {
	_, err := newRig(t).run(`X=exit; "$X" a || echo on`, nil, nil)
	wantError(t, err, "the builtin exit cannot take")
}

func TestStageSeesTheEndOfItsInputAtOnce(t *testing.T) {
	const script = `sh -c 'echo a; for i in $(seq 100); do [ -e f ] && exit; sleep 0.1; done; exit 9' | head -n 1 | sh -c 'cat; touch f'`
	if !sameAsBash(t, newRig(t), script) {
		t.Error("it needs bash")
	}
}

func TestRedirectionFromStdinTakesOnlyWhatIsRead(t *testing.T) {
	got, err := newRig(t).run(`sleep 0.1 < {{file}}; cat < {{file}}`, named{"stdin": "kept"}, named{"file": "/dev/stdin"})
	if got != "kept" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
