package builtins

import (
	"errors"
	"fmt"
	"strings"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/table"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// tableItems is a loop's from_table.
type tableItems struct {
	fileItems
	sheet string
}

func tableItemsArg(args *script.Args) engine.Code {
	path, ok := filePathArg(args, "from_table")
	if !ok {
		return nil
	}
	sheet := args.String("sheet")
	if strings.Contains(sheet, "{{") {
		args.Reject("sheet", errors.New(`it is a name, not a template: to compute one, `+
			`write over = lambda ctx: table.rows(path, sheet = ctx.variables["name"])`))
	}
	if len(path.Refs()) == 0 {
		args.Reject("from_table", table.CheckSource(path.Source(), sheet))
	}
	rows := func(files *effect.Files, path string) engine.Stream { return table.Rows(files, path, sheet) }
	return tableItems{fileItems{path, rows}, sheet}
}

// Traits names the sheet too, so that another sheet counts as other code.
func (t tableItems) Traits() engine.Traits {
	traits := t.fileItems.Traits()
	if t.sheet != "" {
		traits.Label += fmt.Sprintf(", sheet %q", t.sheet)
	}
	return traits
}
