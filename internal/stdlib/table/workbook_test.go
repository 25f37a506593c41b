package table

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/stdlib/grid"
	"github.com/starflow-lang/starflow/internal/stdlib/xlsx"
	"github.com/starflow-lang/starflow/lang/value"
)

// fixture returns a workbook that LibreOffice 7.4 wrote.
func fixture(t *testing.T, name string) []byte {
	t.Helper()
	file, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// readAll returns the rows of a sheet, up to any fault.
func readAll(file []byte, sheet string, skip int) (rows starlark.Tuple, _ error) {
	next, err := parse(grid.Origin{Builtin: streamName, Path: "f.xlsx", Sheet: sheet, Skip: skip}, bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	for {
		row, err := next()
		if row == nil {
			return rows, err
		}
		rows = append(rows, row)
	}
}

// outcome returns the rows of a sheet as JSON, and then any error.
func outcome(file []byte, sheet string, skip int) string {
	rows, err := readAll(file, sheet, skip)
	if err != nil {
		return value.Text(rows) + " " + err.Error()
	}
	return value.Text(rows)
}

func TestCellsThatLibreOfficeWrote(t *testing.T) {
	want := map[string]string{
		"text": "007", "rich": "Zoë & co\nline _x0041_", "zip": "01234", "empty": "",
		"id": "123456789012345", "long id": "12345678901234567890", "large": "150000000000000000",
		"rounded": "1234.56789", "small": "0.00001", "percent": "0.256", "bool": "TRUE",
		"date": "2024-02-29", "old date": "1899-06-01", "early date": "1900-01-15",
		"moment": "2024-03-01T09:30:15", "midnight": "2024-03-01T00:00:00", "time": "21:05:00", "duration": "36:30:00",
		"sum": "2.5", "joined": "ab", "nothing": "", "test": "FALSE", "error": "#DIV/0!",
	}
	// The first also has an empty sheet and a hidden one.
	for _, name := range []string{"cells.xlsx", "cells1904.xlsx"} {
		rows, err := readAll(fixture(t, name), "", 0)
		got := map[string]string{}
		for _, row := range rows {
			cells := row.(*starlark.Dict).Items()
			got[value.Text(cells[0][1])] = value.Text(cells[1][1])
		}
		if err != nil || !maps.Equal(got, want) {
			t.Errorf("%s gives %q and %v, want %q", name, got, err, want)
		}
	}
}

func TestLayoutsThatLibreOfficeWrote(t *testing.T) {
	file := fixture(t, "layouts.xlsx")
	for sheet, want := range map[string]string{
		"":              `several sheets hold data: "Title", "Merged header", "Merged rows", "Twice", "Unclear"`,
		"Titel":         `did you mean "Title"`,
		"title":         `[{"sku":"007","town":"Köln"},{"sku":"008","town":""}]`,
		"Merged header": `row 2: column C holds a value, but has no name in the header on row 1 (a merged cell`,
		"Merged rows":   `[{"region":"North","town":"Oslo"},{"region":"","town":"Bergen"}]`,
		"Twice":         `f.xlsx, sheet "Twice", row 1: duplicate header: columns A and C are both named "a"`,
		"Unclear":       `use table.rows("f.xlsx", sheet = "Unclear", skip = 1)`,
	} {
		if got := outcome(file, sheet, 0); !strings.Contains(got, want) {
			t.Errorf("sheet %q gives %s, want %s", sheet, got, want)
		}
	}
	const want = `[{"name":"Oslo","land":"Norway"}]`
	if got := outcome(file, "Unclear", 1); got != want {
		t.Errorf("with skip, got %s, want %s", got, want)
	}
}

// written returns a workbook of the rows.
func written(t testing.TB, rows ...[]starlark.Value) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := xlsx.NewWriter(&file, "S")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		err = errors.Join(err, w.WriteRow(row))
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// withParts returns an empty workbook in which some parts have other contents.
func withParts(t *testing.T, parts map[string]string) []byte {
	t.Helper()
	empty := written(t)
	old, err := zip.NewReader(bytes.NewReader(empty), int64(len(empty)))
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, part := range old.File {
		if _, replaced := parts[part.Name]; !replaced {
			err = errors.Join(err, archive.Copy(part))
		}
	}
	for name, text := range parts {
		contents, _ := archive.CreateHeader(&zip.FileHeader{Name: name})
		_, _ = io.WriteString(contents, text) // Close reports a failure.
	}
	if err := errors.Join(err, archive.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

const (
	sheetPart  = "xl/worksheets/sheet1.xml"
	sheetStart = `<worksheet><sheetData><row><c t="inlineStr"><is><t>a</t></is></c></row>`
	sheetEnd   = `</sheetData></worksheet>`
)

func TestCellsAsOtherProgramsStoreThem(t *testing.T) {
	const styles = `<styleSheet><numFmts>
		<numFmt numFmtId="164" formatCode="[$-F800]dddd\,\ mmmm\ dd\,\ yyyy"/>
		<numFmt numFmtId="165" formatCode="[Red]0.0\ \h_s;[Blue]0 &quot;days&quot;"/>
		<numFmt numFmtId="166" formatCode="mm:ss.0"/><numFmt numFmtId="167" formatCode="000\-00\-0000"/></numFmts>
		<cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="165"/><xf numFmtId="166"/>
		<xf numFmtId="167"/><xf numFmtId="20"/></cellXfs></styleSheet>`
	for cell, want := range map[string]string{
		`<c><v>1.1000000000000001</v></c>`:      `"1.1"`,
		`<c><v>0.30000000000000004</v></c>`:     `"0.30000000000000004"`,
		`<c><v>12345678901234567891</v></c>`:    `"12345678901234567891"`,
		`<c s="1"><v>1</v></c>`:                 `"1900-01-01"`,
		`<c s="1"><v>61</v></c>`:                `"1900-03-01"`,
		`<c s="1"><v>45351.75</v></c>`:          `"2024-02-29T18:00:00"`,
		`<c s="1"><v>20240229</v></c>`:          `"20240229"`,
		`<c s="2"><v>45350.99999999999</v></c>`: `"2024-02-29"`,
		`<c s="3"><v>45351</v></c>`:             `"45351"`,
		`<c s="4"><v>0.000711805555556</v></c>`: `"00:01:01.5"`,
		`<c s="5"><v>12345678</v></c>`:          `"012345678"`,
		`<c s="6"><v>45351.5</v></c>`:           `"2024-02-29T12:00:00"`,
		`<c t="d"><v>2024-02-29</v></c>`:        `"2024-02-29"`,
		`<x:c t="b"><x:v>0</x:v></x:c>`:         `"FALSE"`,
		`<c t="str"><v>_xD83D__xDE00_</v></c>`:  `"😀"`,
		`<c><f>1+1</f><v/></c>`:                 `cell A2 holds a formula whose result was never saved`,
		`<c t="str"><f>A1</f></c>`:              `cell A2 holds a formula whose result was never saved`,
		`<c t="s"><v>7</v></c>`:                 `cell A2 refers to a text that the workbook lacks`,
		`<c r="XFE2"><v>1</v></c>`:              `row 2 has a cell out of place`,
		`<c><v>1</v></c><c r="A2"><v>1</v></c>`: `row 2 has a cell out of place`,
		`<c t="inlineStr"><is><r><t>東</t></r><r><t>京</t></r><rPh><t>トウキョウ</t></rPh></is></c>`: `"東京"`,
	} {
		sheet := sheetStart + "<row>" + cell + "</row>" + sheetEnd
		file := withParts(t, map[string]string{"xl/styles.xml": styles, sheetPart: sheet})
		if got := outcome(file, "", 0); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", cell, got, want)
		}
	}
}

func TestASheetThatIsCutShortIsNoShorterTable(t *testing.T) {
	sheet := sheetStart + strings.Repeat(`<row><c><v>1</v></c></row>`, 5)
	for size := range len(sheet) + 1 {
		file := withParts(t, map[string]string{sheetPart: sheet[:size]})
		if got := outcome(file, "", 0); !strings.Contains(got, "damaged") {
			t.Errorf("%s gives %s", sheet[:size], got)
		}
	}
}

func TestDamageNeverGivesOtherRows(t *testing.T) {
	file := fixture(t, "cells.xlsx")
	want := outcome(file, "Cells", 0)
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		damaged := bytes.Clone(file)
		at := random.IntN(len(file))
		damaged[at] ^= 1 << random.IntN(8)
		if rows, err := readAll(damaged, "Cells", 0); err == nil && value.Text(rows) != want {
			t.Errorf("damage at byte %d gives %s", at, rows)
		}
	}
}

func TestWorkbooksPastALimitAreRefused(t *testing.T) {
	var vast bytes.Buffer
	archive := zip.NewWriter(&vast)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: sheetPart, Method: zip.Deflate, UncompressedSize64: 3 << 30})
	if err := errors.Join(err, archive.Close()); err != nil {
		t.Fatal(err)
	}
	withRow := func(xml string) []byte {
		return withParts(t, map[string]string{sheetPart: sheetStart + "<row>" + xml + "</row>" + sheetEnd})
	}
	for want, file := range map[string][]byte{
		"2 GiB":        vast.Bytes(),
		"32 MiB":       withRow(strings.Repeat("<a>"+strings.Repeat(" ", 1<<19)+"</a>", 65)),
		"1 MiB":        withRow("<c " + strings.Repeat(`a=">" `, 1<<18) + "/>"),
		"100 levels":   withParts(t, map[string]string{"xl/styles.xml": strings.Repeat("<a>", 101)}),
		"2000000 tags": withRow(strings.Repeat("<a/>", 1_000_000)),
	} {
		if _, err := readAll(file, "S", 0); !errors.Is(err, value.ErrLimit) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want the limit of %s", err, want)
		}
	}
}

func TestAnyTextComesBackAsItWasWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"_", "x", "_x0041", "_x005F_", "\x00", "\r", "\n", "\t", " ", "<", "&", "]]>", "😀", "\uFFFF", "=", "0"}
	rows := [][]starlark.Value{{starlark.String("n"), starlark.String("text")}}
	var want starlark.Tuple
	for i := range 2000 {
		var text starlark.String
		for range random.IntN(6) {
			text += starlark.String(pieces[random.IntN(len(pieces))])
		}
		rows = append(rows, []starlark.Value{starlark.MakeInt(i), text})
		number := value.Entry{Key: "n", Value: starlark.String(fmt.Sprint(i))}
		want = append(want, value.Dict(number, value.Entry{Key: "text", Value: text}))
	}
	got, err := readAll(written(t, rows...), "", 0)
	if err != nil || len(got) != len(want) {
		t.Fatalf("got %d rows and %v", len(got), err)
	}
	for i := range want {
		if got[i].String() != want[i].String() {
			t.Errorf("got %s, want %s", got[i], want[i])
		}
	}
}

func TestSharedTextsOfManyPages(t *testing.T) {
	textAt := func(i int) string { return fmt.Sprint(i, strings.Repeat("é", i%700)) }
	var texts, rows strings.Builder
	const count = 1500
	for i := range count {
		fmt.Fprintf(&texts, "<si><t>%s</t></si>", textAt(i))
		fmt.Fprintf(&rows, `<row><c t="s"><v>%d</v></c></row>`, i)
	}
	got, err := readAll(withParts(t, map[string]string{
		"xl/_rels/workbook.xml.rels": `<Relationships>
			<Relationship Id="rId1" Type="worksheet" Target="worksheets/sheet1.xml"/>
			<Relationship Id="rId2" Type="sharedStrings" Target="texts.xml"/></Relationships>`,
		"xl/texts.xml": "<sst>" + texts.String() + "</sst>",
		sheetPart:      sheetStart + rows.String() + sheetEnd,
	}), "", 0)
	if err != nil || len(got) != count {
		t.Fatalf("got %d rows and %v", len(got), err)
	}
	for i, row := range got {
		if cell := row.(*starlark.Dict).Items()[0][1]; cell != starlark.String(textAt(i)) {
			t.Fatalf("row %d holds %s", i, cell)
		}
	}
}

func TestSheetsThatShareTheirCellsAreRefused(t *testing.T) {
	const book = `<workbook><sheets><sheet name="a" id="rId1"/><sheet name="b" id="rId1"/></sheets></workbook>`
	got := outcome(withParts(t, map[string]string{"xl/workbook.xml": book}), "", 0)
	if !strings.Contains(got, `"b" has the cells of another`) {
		t.Errorf("got %s", got)
	}
}
