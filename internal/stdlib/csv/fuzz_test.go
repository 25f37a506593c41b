package csv

import (
	stdcsv "encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/stdlib/grid"
	"github.com/starflow-lang/starflow/lang/value"
)

// FuzzSavedTable checks that a table which encoding/csv saves, in any usual
// form, comes back as it was. "~" parts its cells.
func FuzzSavedTable(f *testing.F) {
	for form := range uint8(16) {
		f.Add("007~a, \"b\"\nc~ 1;2|3\t~Köln~~5\" disk", form*7)
	}
	f.Fuzz(func(t *testing.T, cells string, form uint8) {
		if !utf8.ValidString(cells) || strings.ContainsAny(cells, "\r\x00") {
			return
		}
		var file strings.Builder
		if form&1 != 0 {
			file.WriteString("\uFEFF")
		}
		w := stdcsv.NewWriter(&file)
		w.UseCRLF, w.Comma = form&2 != 0, rune(grid.Delimiters[form>>2&3])
		header := []string{"id", "town", "note"}[:2+form>>4&1]
		_ = w.Write(header)
		want := starlark.Tuple{}
		for row := range slices.Chunk(strings.Split(cells, "~"), len(header)) {
			row = append(row, make([]string, len(header)-len(row))...)
			_ = w.Write(row)
			var entries []value.Entry
			for i, cell := range row {
				entries = append(entries, value.Entry{Key: header[i], Value: starlark.String(cell)})
			}
			if !grid.IsBlank(strings.Join(row, "")) {
				want = append(want, value.Dict(entries...))
			}
		}
		w.Flush()
		if got, err := readAll(strings.NewReader(file.String())); err != nil || got != value.Text(want) {
			t.Errorf("%q gives %s, %v; want %s", file.String(), got, err, value.Text(want))
		}
	})
}

// FuzzAnyFile checks that rows do not depend on how the bytes arrive, and that a refusal names the file.
func FuzzAnyFile(f *testing.F) {
	for _, seed := range []string{"a,b\r\n1,\"2\r\n\"\r", "sep=;\nTitle\n\na;b\n1;2\n", "\xff\xfea\x00\n\x001\x00", ",a\n0,\"x", "a,a\n\xe9"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		got, err := readAll(strings.NewReader(file))
		slowly, slowErr := readAll(iotest.OneByteReader(strings.NewReader(file)))
		if got != slowly || fmt.Sprint(err) != fmt.Sprint(slowErr) || err != nil && !strings.Contains(err.Error(), "f.csv") {
			t.Errorf("%q gives %s, %v; a byte at a time, %s, %v", file, got, err, slowly, slowErr)
		}
	})
}
