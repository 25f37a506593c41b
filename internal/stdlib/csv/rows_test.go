package csv

import (
	"bytes"
	stdcsv "encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"go.starlark.net/starlark"
	"golang.org/x/text/encoding/unicode"

	"github.com/starflow-lang/starflow/internal/stdlib/grid"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// readAll returns the rows of a file as JSON.
func readAll(r io.Reader) (string, error) {
	next, err := Parse(grid.Origin{Builtin: "csv.rows", Path: "f.csv"}, r)
	rows := starlark.Tuple{}
	for err == nil {
		var row starlark.Value
		if row, err = next(); row == nil {
			break
		}
		rows = append(rows, row)
	}
	return value.Text(rows), err
}

func checkRows(t *testing.T, name, file, want string) {
	t.Helper()
	for _, r := range []io.Reader{strings.NewReader(file), iotest.OneByteReader(strings.NewReader(file))} {
		if got, err := readAll(r); err != nil || got != want {
			t.Errorf("%s: %q gives %s and %v, want %s", name, file, got, err, want)
		}
	}
}

func TestSavedFormsGiveTheSameRows(t *testing.T) {
	const clean = "id,town,note\n007,Köln,\"a, \"\"b\"\"\nc\"\n8,Oslo,\n"
	const want = `[{"id":"007","town":"Köln","note":"a, \"b\"\nc"},{"id":"8","town":"Oslo","note":""}]`
	separated := func(by string) string { return strings.NewReplacer("a, ", "a, ", ",", by).Replace(clean) }
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(separated("\t"))
		return text
	}
	for name, file := range map[string]string{
		"clean":            clean,
		"UTF-8 mark":       "\uFEFF" + clean,
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"no last newline":  strings.TrimSuffix(clean, "\n"),
		"blank rows":       "\n,,\n" + strings.Replace(clean, "\n8", "\n\n , ,\n\"\",\"\",\"\"\n8", 1) + ",,\n\n",
		"semicolons":       separated(";"),
		"tabs":             separated("\t"),
		"bars":             separated("|"),
		"spaces":           separated(", "),
		"sep line":         "sep=:\n" + separated(":"),
		"quoted sep line":  "\"sep=;\"\r\n" + separated(";"),
		"empty columns":    ",id,town,note,,\n,007,Köln,\"a, \"\"b\"\"\nc\",,\n,8,Oslo,,,\n",
		"trailing commas":  strings.Replace(clean, "Oslo,", "Oslo,,,", 1),
		"padded names":     strings.Replace(clean, "id,town,note", " id ,town\u00a0,\"note \"", 1),
		"title":            "Orders\n" + clean,
		"titles and a gap": "Orders\nExported 2024-03-01\n\n" + separated(";"),
		"padded title":     "\"Orders, March\",,\n,,\n" + clean,
	} {
		checkRows(t, name, file, want)
	}
}

func TestUnusualFiles(t *testing.T) {
	for _, c := range []struct{ name, file, want string }{
		{"header only", "a;b\n", `[]`},
		{"one column", "a\nx;y\nz\n", `[{"a":"x;y"},{"a":"z"}]`},
		{"decimal commas", "id;sum, net;x\n1;1,5;\n", `[{"id":"1","sum, net":"1,5","x":""}]`},
		{"semicolons in cells", "id,tags\n1,a;b;c\n2,d;e;f\n", `[{"id":"1","tags":"a;b;c"},{"id":"2","tags":"d;e;f"}]`},
		{"inches", "a,b\n5\" disk, x \n", `[{"a":"5\" disk","b":" x "}]`},
		{"title set apart", "Towns,\n,\na,b\nx,y\n", `[{"a":"x","b":"y"}]`},
		{"comment", "# Towns\na,b\nx,y\n", `[{"a":"x","b":"y"}]`},
		{"unnamed index", ",a\n0,x\n", `[{"":"0","a":"x"}]`},
	} {
		checkRows(t, c.name, c.file, c.want)
	}
}

func TestFaultsNameLineAndCause(t *testing.T) {
	for file, want := range map[string]string{
		"":                               "f.csv is empty, so it has no header",
		"\uFEFF\r\n":                     "f.csv is empty, so it has no header",
		"a,b\n1,2\n3\n":                  "line 3: the row has 1 cell, but the header on line 1 has 2",
		"a,b\n\"1\n1\",2\n\n3,4,5\n":     "line 5: the row has 3 cells",
		"a;b\n1\n2\n":                    "line 2: the row has 1 cell",
		"a,,c\n1,,3\n1,2,3\n":            `line 3: column 2 holds a value, but has no name`,
		"a,b, a\n":                       `line 1: duplicate header: columns 1 and 3 are both named "a"`,
		"a,b\n1,\"x\n2,y\n":              "line 2: a cell opens with a quote that is never closed",
		"a,b\n1,\"x\n2,\"y\"\n":          "line 2: the quote that opens cell 2 is closed on line 3",
		"a,b\n1,K\xf6ln\n":               "line 2: the text is not UTF-8",
		"a\x00,\x00b\x00":                "line 1: there is a NUL byte",
		"name,,\na,b,c\nd,e,f\n":         "line 2: the row has 3 cells, but the header on line 1 has 1",
		"a;b,c\n1;2,5\n":                 `both "," and ";" could separate the cells`,
		"town\nBonn, DE\nOslo, NO\n":     "line 2: the row has 2 cells, but the header on line 1 has 1",
		"at\nHigh St, Ely\nQuay, 4\nx\n": "line 2: the row has 2 cells",
		"From:,today\n\na,b,c\n1,2,3\n":  `if line 1 is a title above the header, use csv.rows("f.csv", skip = 2)`,
	} {
		if got, err := readAll(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %s and %v, want an error with %q", file, got, err, want)
		}
	}
}

type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e)+1)), nil
}

func TestEndlessRowIsRefused(t *testing.T) {
	for name, r := range map[string]io.Reader{
		"line":    endless("x"),
		"quote":   io.MultiReader(strings.NewReader("a,b\n1,\""), endless(strings.Repeat("x", 99)+"\n")),
		"columns": strings.NewReader(strings.Repeat("a,", maxColumns+1)),
	} {
		if _, err := readAll(r); !errors.Is(err, value.ErrLimit) {
			t.Errorf("%s: got %v, want the limit", name, err)
		}
	}
}

func TestReadsWhatEncodingCSVWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "é", "1", ",", ";", "\t", "|", `"`, " ", "\n"}
	for range 2000 {
		var file bytes.Buffer
		w := stdcsv.NewWriter(&file)
		w.Comma, w.UseCRLF = rune(grid.Delimiters[random.IntN(len(grid.Delimiters))]), random.IntN(2) == 0
		header := []string{"a", "b", "c", "d"}[:2+random.IntN(3)]
		_ = w.Write(header)
		want := starlark.Tuple{}
		for range random.IntN(5) {
			row, entries := make([]string, len(header)), make([]value.Entry, len(header))
			for i := range row {
				for range random.IntN(5) {
					row[i] += pieces[random.IntN(len(pieces))]
				}
				entries[i] = value.Entry{Key: header[i], Value: starlark.String(row[i])}
			}
			if _ = w.Write(row); !grid.IsBlank(strings.Join(row, "")) {
				want = append(want, value.Dict(entries...))
			}
		}
		w.Flush()
		checkRows(t, "random", file.String(), value.Text(want))
	}
}

func BenchmarkRows(b *testing.B) {
	for _, count := range []int{100_000, 1_000_000} {
		file := []byte("id,region,item,quantity,price,note\n")
		for i := range count {
			file = fmt.Appendf(file, "%d,north,desk lamp,3,24.90,\"gift, wrapped\"\n", i)
		}
		stream := Rows(effect.FSFiles(fstest.MapFS{"f.csv": {Data: file}}), "f.csv")
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.SetBytes(int64(len(file)))
			b.ReportAllocs()
			for b.Loop() {
				cursor, err := stream.Open(b.Context())
				if err != nil {
					b.Fatal(err)
				}
				for range count {
					if row, err := cursor.Next(); row == nil {
						b.Fatal("the rows ended early: ", err)
					}
				}
				cursor.Close()
			}
		})
	}
}
