//go:build unix

package shell

import (
	"context"
	"os"
	"strings"
	"testing"

	"go.starlark.net/starlark"
	"go.uber.org/goleak"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig runs commands as a task would.
type rig struct {
	*script.Thread
	world *effect.World
	dir   string
	lines []string
	onRow func(line string)

	mark             string
	started, targets []string
}

func newRig(t testing.TB, limits ...script.Limits) *rig {
	r := &rig{dir: t.TempDir(), world: &effect.World{Grants: effect.Grants{Commands: true, LookupEnv: os.LookupEnv}}}
	r.Thread = script.NewInstance(script.Config{Limits: append(limits, script.Limits{})[0]}).NewThread()
	effect.Attach(r.Thread, r.world).Attempt = r
	return r
}

func (r *rig) ReadFile()               {}
func (r *rig) Note(*engine.Note)       {}
func (r *rig) Spend(engine.Usage)      {}
func (r *rig) Mark() string            { return r.mark }
func (r *rig) Started(identity string) { r.started = append(r.started, identity) }

func (r *rig) BeginEffect(change engine.Effect) error {
	r.targets = change.Targets
	return nil
}

func (r *rig) HasVariable(string) bool { return false }

func (r *rig) Output(line string) {
	r.lines = append(r.lines, line)
	if r.onRow != nil {
		r.onRow(line)
	}
}

// data converts Go values, and passes Starlark's on.
func data(v any) starlark.Value {
	switch v := v.(type) {
	case nil:
		return starlark.None
	case string:
		return starlark.String(v)
	case int:
		return starlark.MakeInt(v)
	case []string:
		list := starlark.NewList(nil)
		for _, element := range v {
			_ = list.Append(data(element))
		}
		return list
	case named:
		var entries []value.Entry
		for key, element := range v {
			entries = append(entries, value.Entry{Key: key, Value: data(element)})
		}
		return value.Dict(entries...)
	}
	return v.(starlark.Value)
}

type named map[string]any

func (r *rig) call(fn starlark.Value, command any, options named) (starlark.Value, error) {
	var keywords []starlark.Tuple
	if _, given := options["cwd"]; !given {
		keywords = append(keywords, starlark.Tuple{data("cwd"), data(r.dir)})
	}
	for name, v := range options {
		keywords = append(keywords, starlark.Tuple{data(name), data(v)})
	}
	r.Enter()
	defer r.Leave()
	return r.Call(fn, starlark.Tuple{data(command)}, keywords)
}

func (r *rig) build(command any, options named) (c *Command, err error) {
	_, err = r.call(script.Func("task", "", func(_ *script.Thread, args *script.Args) (starlark.Value, error) {
		c = New(args, "run")
		return starlark.None, nil
	}, append([]script.Param{script.Required("run", ""), script.Optional("ok_codes", starlark.None, "")}, Params()...)...), command, options)
	return c, err
}

func (r *rig) start(c *Command, vars named) (string, error) {
	r.Enter()
	defer r.Leave()
	return c.Run(r.Thread, mapping{data(vars).(*starlark.Dict)})
}

func (r *rig) run(command any, options, vars named) (string, error) {
	c, err := r.build(command, options)
	if err != nil {
		return "", err
	}
	return r.start(c, vars)
}

// cancelOn cancels the rig's commands when one of them prints line.
func (r *rig) cancelOn(t *testing.T, line string) {
	ctx, cancel := context.WithCancel(t.Context())
	r.Bind(ctx)
	r.onRow = func(got string) {
		if got == line {
			cancel()
		}
	}
	t.Cleanup(cancel)
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}
