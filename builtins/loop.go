package builtins

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/csv"
	"github.com/starflow-lang/starflow/internal/stdlib/fs"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

func loopFunc() *script.Builtin {
	return script.Func("loop",
		"Runs steps once for each item. `loop_outputs` lists the iterations' outputs in item order, "+
			"and the loop's own output is their text, one to a line.", newLoop,
		optional("step", "The step to run, or a list of them."),
		script.KeywordOnly(),
		optional("steps", "Another word for `step`."),
		optional("over", "A list, a range, `table.rows(…)`, a variable's name or path, or a function of `ctx`."),
		optional("from_csv", "A template for the path of a CSV file. Each row is a dict of strings."),
		optional("from_table",
			"A template for the path of a `.csv`, `.tsv`, `.jsonl` or `.xlsx` file. Each row is a dict."),
		optional("sheet", "The sheet of the workbook in `from_table`. It is needed if several hold data."),
		optional("from_file", "A template for the path of a text file. Each line that is not blank is an item."),
		script.Optional("var_name", starlark.String("item"), "The variable that holds the item."),
		optional("key", "A template that names each item, such as `\"{{item.id}}\"`. A resumed run knows the item "+
			"by it. A key that comes twice is an error."),
		script.Optional("parallel", starlark.False, "Runs iterations at the same time."),
		script.Optional("max_workers", starlark.MakeInt(16), "How many iterations of a parallel loop may run at once."),
		optional("on_failure", "As for `parallel`. Without it, a parallel loop is `\"partial_ok\"`, and any other "+
			"stops at the first iteration that halts."),
		optional("max_failures", "Halts the workflow once this many iterations have failed."),
		optional("output_variable", "A second name for `loop_outputs`."),
		nameParam())
}

func newLoop(t *script.Thread, args *script.Args) (starlark.Value, error) {
	fork := &engine.Fork{
		Concurrent:     args.Bool("parallel"),
		MaxWorkers:     args.Int("max_workers", 1),
		OnFailure:      onFailureArg(args),
		MaxFailures:    args.Int("max_failures", 1),
		ItemVariable:   variableArg(args, "var_name"),
		OutputVariable: variableArg(args, "output_variable"),
	}
	if !fork.Concurrent && !args.Has("on_failure") {
		fork.OnFailure = engine.InOrder
	}
	if fork.ItemVariable == "loop_index" {
		args.Reject("var_name", errors.New("loop_index holds the item's index"))
	}
	return newStep(t, args, &engine.Node{
		Kind:     engine.KindLoop,
		Branches: bodyArg(t, args),
		Subject:  itemsArg(t, args),
		Key:      loopKeyArg(args),
		Fork:     fork,
	})
}

func loopKeyArg(args *script.Args) engine.Code {
	if !args.Has("key") {
		return nil
	}
	source := args.String("key")
	key, err := engine.ParseTemplate(source)
	if err != nil {
		args.Reject("key", err)
		return nil
	}
	if len(key.Traits().Refs) == 0 && args.Value("key").Type() == "string" {
		const format = `%q is the same for every item: write a template, such as "{{item.id}}"`
		args.Reject("key", fmt.Errorf(format, source))
	}
	return key
}

// bodyArg reads the steps of a loop or a repeat.
func bodyArg(t *script.Thread, args *script.Args) [][]*engine.Node {
	if param := oneOf(args, true, "step", "steps"); param != "" {
		return [][]*engine.Node{stepsArg(t, args, param)}
	}
	return [][]*engine.Node{nil}
}

// itemsArg reads what a loop runs over. It returns nil after an error.
func itemsArg(t *script.Thread, args *script.Args) engine.Code {
	if args.Has("sheet") && !args.Has("from_table") {
		args.Errorf("sheet needs from_table")
	}
	param := oneOf(args, true, "over", "from_csv", "from_table", "from_file")
	switch param {
	case "":
		return nil
	case "from_table":
		return tableItemsArg(args)
	case "over":
		return overArg(t, args)
	}
	path, ok := filePathArg(args, param)
	switch {
	case !ok:
		return nil
	case param == "from_csv":
		return fileItems{path, csv.Rows}
	}
	return fileItems{path, fs.Lines}
}

func overArg(t *script.Thread, args *script.Args) engine.Code {
	over := args.Value("over")
	switch v := over.(type) {
	case engine.Stream:
		return engine.Constant(v, v.Source())
	case starlark.Callable:
		return codeArg(t, args, "over", "", nil)
	case starlark.String:
		if !strings.HasPrefix(strings.TrimSpace(string(v)), "[") {
			return codeArg(t, args, "over", "", engine.ParseReference)
		}
	}
	items, err := sealItems(t, over)
	if err != nil {
		args.Reject("over", err)
		return nil
	}
	return engine.Constant(items, fmt.Sprintf("%d items", items.Len()))
}

// sealItems returns a sealed copy of anything that a loop can run over.
func sealItems(t *script.Thread, v starlark.Value) (starlark.Indexable, error) {
	sealed, err := sealCopy(t)(v)
	if err != nil {
		return nil, err
	}
	return engine.AsItems(sealed)
}

// fileItems is from_csv or from_file.
type fileItems struct {
	filePath
	stream func(files *effect.Files, path string) engine.Stream
}

func (f fileItems) run(r *runner, c *engine.Call, outcome *engine.Outcome) error {
	path, err := f.path(c)
	if err != nil {
		return err
	}
	outcome.Value = f.stream(r.env.Files, path)
	return nil
}

func (f fileItems) path(c *engine.Call) (string, error) {
	if parts := f.Parts(); len(parts) > 1 && parts[0].Placeholder == nil {
		folder, rest, err := f.render(c)
		return filepath.Join(folder, rest), err
	}
	// A path that starts with a placeholder names no folder, and is the user's to choose.
	path, err := f.RenderStrict(c)
	if err != nil {
		return "", err
	}
	return plainPath(path)
}
