package stdlib_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// execute runs source with the standard library and the checks eq and fails.
func execute(ctx context.Context, t *testing.T, world *effect.World, limits script.Limits, source string) error {
	globals := stdlib.Globals()
	globals["eq"] = script.Func("eq", "", func(thread *script.Thread, args *script.Args) (starlark.Value, error) {
		if got, want := args.Value("got").String(), args.Value("want").String(); got != want {
			t.Errorf("%s: got %s, want %s", thread.CallerPos(), got, want)
		}
		return starlark.None, nil
	}, script.Required("got", ""), script.Required("want", ""))
	globals["fails"] = script.Func("fails", "", func(thread *script.Thread, args *script.Args) (starlark.Value, error) {
		if got, err := thread.Call(args.Value("fn"), nil, nil); err == nil || !strings.Contains(err.Error(), args.String("want")) {
			t.Errorf("%s: got %v and error %v, want an error with %q", thread.CallerPos(), got, err, args.String("want"))
		}
		return starlark.None, nil
	}, script.Required("fn", ""), script.Required("want", ""))

	world.Clock = engine.WallClock{}
	thread := script.NewInstance(script.Config{Predeclared: globals, Limits: limits}).NewThread()
	effect.Attach(thread, world)
	thread.Bind(ctx)
	defer thread.Bind(context.Background())
	thread.Enter()
	defer thread.Leave()
	_, err := thread.Exec(filepath.Base(t.Name()), []byte(source))
	return err
}

func granted(t *testing.T) *effect.World {
	return &effect.World{Grants: effect.Grants{
		Files: effect.DirFiles(t.TempDir(), true),
		LookupEnv: func(name string) (string, bool) {
			text, set := map[string]string{"TOKEN": "hunter2-token", "EMPTY": ""}[name]
			return text, set
		},
	}}
}

func TestModules(t *testing.T) {
	names, _ := filepath.Glob("testdata/*.star")
	if len(names) == 0 {
		t.Fatal("no scripts")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			source, err := os.ReadFile(name)
			if err == nil {
				err = execute(t.Context(), t, granted(t), script.Limits{}, string(source))
			}
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestEverythingIsDocumented(t *testing.T) {
	var check func(starlark.Value)
	check = func(v starlark.Value) {
		switch v := v.(type) {
		case *script.Module:
			for _, name := range v.AttrNames() {
				member, _ := v.Attr(name)
				check(member)
			}
		case *script.Builtin:
			if v.Doc() == "" || slices.ContainsFunc(v.Params(), func(p script.Param) bool { return p.Help == "" && p.Name != "*" }) {
				t.Errorf("%s lacks documentation", v.Name())
			}
		case starlark.Callable:
			t.Errorf("%s is not defined with script.Func", v.Name())
		}
	}
	for _, global := range stdlib.Globals() {
		check(global)
	}
}

var changes = []string{`fs.write("a", "")`, `fs.append("a", "")`, `fs.mkdir("a")`, `fs.remove("a")`, `csv.write("a", [])`,
	`table.write("a.xlsx", [])`}

func TestNothingIsGrantedByDefault(t *testing.T) {
	for _, source := range append([]string{
		`fs.read("a")`, `fs.exists("a")`, `fs.glob("*")`, `fs.glob("a")`, `list(fs.lines("a"))`,
		`table.read("a.xlsx")`, `list(table.rows("a.jsonl"))`,
		`csv.read("a")`, `list(csv.rows("a"))`, `env.get("HOME")`, `secret("HOME")`,
	}, changes...) {
		if err := execute(t.Context(), t, new(effect.World), script.Limits{}, source); err == nil || !strings.Contains(err.Error(), "has not granted") {
			t.Errorf("%s: got %v, want a refusal", source, err)
		}
	}
}

func TestInspectingChangesNothing(t *testing.T) {
	world := granted(t)
	world.Mode = effect.Inspecting
	for _, source := range changes {
		if err := execute(t.Context(), t, world, script.Limits{}, source); !errors.Is(err, effect.ErrInspecting) {
			t.Errorf("%s: got %v, want a refusal", source, err)
		}
	}
	if err := execute(t.Context(), t, world, script.Limits{}, `secret("UNSET"); eq(fs.glob("*"), [])`); err != nil {
		t.Error(err)
	}
}

func TestLogMasksSecrets(t *testing.T) {
	world := granted(t)
	var got []string
	world.Log = func(level, message string) { got = append(got, level+" "+message) }
	err := execute(t.Context(), t, world, script.Limits{}, `
log("plain", None, [1], rows = 2)
log.warn(secret("TOKEN"), "is", env.get("TOKEN"))`)
	if want := []string{"info plain None [1] rows=2", "warn *** is ***"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestValueSizeBoundsResults(t *testing.T) {
	const setup = `
for _ in range(20): fs.append("big", "a,b\n" * 200)
doubled = [1]
for _ in range(60): doubled = [doubled, doubled]
deep = []
for _ in range(200): deep = [deep]
`
	for _, source := range []string{
		`fs.read("big")`, `fs.read("big", binary = True)`, `fs.write("a", "x" * 20000)`, `csv.read("big")`,
		`csv.encode([["x" * 100]] * 200)`, `csv.encode([[doubled]])`, `json.encode(doubled)`, `json.encode(range(1 << 40))`,
		`json.encode(deep, indent = 4)`, `json.decode("[" + "0," * 2000 + "0]")`, `base64.encode("x" * 9000)`,
		`re.findall("", "x" * 2000)`, `re.sub("x", "y" * 100, "x" * 200)`, `log(doubled)`, `yaml.encode(doubled)`, `yaml.encode(["x\n" * 4000])`,
	} {
		if err := execute(t.Context(), t, granted(t), script.Limits{ValueSize: 10_000}, setup+source); !errors.Is(err, value.ErrLimit) {
			t.Errorf("%s: got %v, want the limit", source, err)
		}
	}
}

func TestSleepFollowsClockAndContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		began := time.Now()
		err := execute(ctx, t, new(effect.World), script.Limits{}, `
began = time.now()
time.sleep("1m30s")
eq(time.now() - began, 90 * time.second)
time.sleep(86400)`)
		if took := time.Since(began); !errors.Is(err, context.DeadlineExceeded) || took != time.Hour {
			t.Errorf("got %v after %v, want the deadline after an hour", err, took)
		}
	})
}

func TestReadErrorEndsTopLevelLoop(t *testing.T) {
	err := execute(t.Context(), t, granted(t), script.Limits{}, `fs.write("a.csv", "a,b\n1,2\n3\n")
for row in csv.rows("a.csv"):
    pass`)
	if want := t.Name() + ":2:20: a.csv, line 3: the row has 1 cell"; !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}
