// Package table is the table module, and the source of a loop over a table's
// rows. A file's extension says which format it is in.
package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/csv"
	"github.com/starflow-lang/starflow/internal/stdlib/grid"
	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Module returns the table module.
func Module() *script.Module {
	path := script.Required("path", "A file whose name ends in `.csv`, `.tsv`, `.jsonl` or `.xlsx`.")
	reading := []script.Param{
		path,
		script.Optional("sheet", starlark.None, "The name of a workbook's sheet. It is needed if several hold data."),
		script.KeywordOnly(),
		grid.SkipParam(),
		script.Optional("delimiter", starlark.None, "As for `csv.rows`."),
		textfile.EncodingParam(),
	}
	return script.NewModule("table",
		"Tables as CSV, TSV, JSON Lines or Excel workbooks, by the file's extension. A row that is read is a dict.",
		script.Func("table.rows",
			"Streams a file's rows, which are read-only: for a loop's `over`, or a `for` loop. "+
				"The file is opened each time that it is read.", streamRows, reading...),
		script.Func("table.read", "Returns a list of all of a file's rows.", read, reading...),
		script.Func("table.write",
			"Replaces a file atomically, creating its folders. No cell of a workbook becomes a formula.", write,
			path, grid.RowsParam(), grid.ColumnsParam(), script.KeywordOnly(),
			script.Optional("sheet", starlark.String("Sheet1"), "The name for a workbook's one sheet."),
			csv.EscapeParam()),
	)
}

// A format is one way to keep a table in a file.
type format uint8

const (
	commas format = iota
	tabs
	jsonLines
	workbook
)

// formatOf returns the format that a file's name stands for.
func formatOf(path string) (format, error) {
	advice := "the name must end in .csv, .tsv, .jsonl or .xlsx; csv.rows and csv.write take CSV under any name"
	switch strings.ToLower(filepath.Ext(path)) {
	case ".csv":
		return commas, nil
	case ".tsv":
		return tabs, nil
	case ".jsonl", ".ndjson":
		return jsonLines, nil
	case ".xlsx":
		return workbook, nil
	case ".xls":
		advice = "that is the old format of Excel, so save the workbook as .xlsx"
	case ".xlsb", ".xlsm", ".ods", ".numbers":
		advice = "save the workbook as .xlsx"
	case ".json":
		advice = "use json.decode and json.encode, or a .jsonl file with one object to a line"
	}
	return 0, engine.Fail(engine.Permanent, fmt.Errorf("%q cannot be used as a table: %s", path, advice))
}

// CheckSource returns an error unless a file of that name can be read as a table,
// and has sheets if sheet is not "".
func CheckSource(path, sheet string) error {
	f, err := formatOf(path)
	if err == nil && sheet != "" && f != workbook {
		return engine.Fail(engine.Permanent, fmt.Errorf("%s is no workbook, so it has no sheets", path))
	}
	return err
}

// checkedFormat returns the format of a call's file. It records an error in args if one
// of the named options is given, and means nothing in that format.
func checkedFormat(args *script.Args, options ...string) format {
	path := args.String("path")
	f, err := formatOf(path)
	args.Reject("path", err)
	for _, option := range options {
		if args.Has(option) && !f.takes(option) {
			args.Reject(option, fmt.Errorf("it means nothing for a %s file", filepath.Ext(path)))
		}
	}
	return f
}

func (f format) takes(option string) bool {
	switch f {
	case jsonLines:
		return option == "encoding"
	case workbook:
		return option == "sheet" || option == "skip"
	}
	return option != "sheet"
}

// streamName is the builtin that makes a stream of rows.
const streamName = "table.rows"

// Rows returns the rows of a table, each a dict. sheet may be "".
func Rows(files *effect.Files, path, sheet string) engine.Stream {
	return grid.Origin{Builtin: streamName, Path: path, Sheet: sheet}.Stream(files, parse)
}

func parse(origin grid.Origin, r io.Reader) (textfile.Items, error) {
	if err := CheckSource(origin.Path, origin.Sheet); err != nil {
		return nil, err
	}
	switch f, _ := formatOf(origin.Path); f {
	case workbook:
		return parseWorkbook(origin, r)
	case jsonLines:
		return parseJSONLines(origin, r), nil
	case tabs:
		return parseTSV(origin, r)
	}
	return csv.Parse(origin, r)
}

// parseTSV parts the cells at tabs, unless the file starts with none: then it is
// read as CSV, which a spreadsheet may have saved under the old name.
func parseTSV(origin grid.Origin, r io.Reader) (textfile.Items, error) {
	buffered := bufio.NewReader(r)
	start, err := buffered.Peek(buffered.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, effect.FileError("read", origin.Path, err)
	}
	if origin.Delimiter == "" && bytes.IndexByte(start, '\t') >= 0 {
		origin.Delimiter = "\t"
	}
	return csv.Parse(origin, buffered)
}

func fileStream(t *script.Thread, args *script.Args) *textfile.Stream {
	checkedFormat(args, "sheet", "skip", "delimiter", "encoding")
	origin := grid.Origin{
		Builtin:   streamName,
		Path:      args.String("path"),
		Sheet:     args.String("sheet"),
		Delimiter: csv.Delimiter(args),
		Encoding:  textfile.Encoding(args),
		Skip:      args.Int("skip", 0),
	}
	return origin.Stream(effect.Of(t).Files, parse)
}

func streamRows(t *script.Thread, args *script.Args) (starlark.Value, error) {
	return fileStream(t, args).Iterable(t), nil
}

func read(t *script.Thread, args *script.Args) (starlark.Value, error) {
	return grid.Read(t, args, "table.read", fileStream(t, args))
}

func write(t *script.Thread, args *script.Args) (starlark.Value, error) {
	f := checkedFormat(args, "sheet")
	path := args.String("path")
	style := csv.Style{Delimiter: ",", Escape: args.Bool("escape")}
	sheet := sheetToWrite(args)
	rows := grid.NewOutput(t, args)
	return rows.Save(args, "table.write", path, func(w io.Writer) error {
		switch f {
		case jsonLines:
			return writeJSONLines(w, rows)
		case workbook:
			if args.Has("sheet") {
				if err := checkOnlySheet(effect.Of(t).Files, path, sheet); err != nil {
					return err
				}
			}
			return writeWorkbook(w, sheet, rows)
		case tabs:
			style.Delimiter = "\t"
		}
		return style.Write(w, rows)
	})
}
