package xlsx

import (
	"archive/zip"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/stdlib/grid"
	"github.com/starflow-lang/starflow/lang/value"
)

const (
	declaration = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	schemas     = "http://schemas.openxmlformats.org/"
	mainSpace   = schemas + "spreadsheetml/2006/main"
	relations   = schemas + "officeDocument/2006/relationships"
	mediaType   = "application/vnd.openxmlformats-officedocument.spreadsheetml."

	contentTypes = `<Types xmlns="` + schemas + `package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Default Extension="xml" ContentType="application/xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + mediaType + `sheet.main+xml"/>` +
		`<Override PartName="/xl/styles.xml" ContentType="` + mediaType + `styles+xml"/>` +
		`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + mediaType + `worksheet+xml"/></Types>`
	relationshipsStart = `<Relationships xmlns="` + schemas + `package/2006/relationships">`
	fileRelationships  = relationshipsStart +
		`<Relationship Id="rId1" Type="` + relations + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`
	bookRelationships = relationshipsStart +
		`<Relationship Id="rId1" Type="` + relations + `/worksheet" Target="worksheets/sheet1.xml"/>` +
		`<Relationship Id="rId2" Type="` + relations + `/styles" Target="styles.xml"/></Relationships>`
	bookFormat = `<workbook xmlns="` + mainSpace + `" xmlns:r="` + relations + `">` +
		`<sheets><sheet name="%s" sheetId="1" r:id="rId1"/></sheets></workbook>`
	styleSheet = `<styleSheet xmlns="` + mainSpace + `">` +
		`<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill>` +
		`<fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>` +
		`<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>` +
		`<cellXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/></cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`
	sheetStart = `<worksheet xmlns="` + mainSpace + `"><sheetData>`
	sheetEnd   = `</sheetData></worksheet>`
)

// CheckSheetName returns an error unless a sheet may have that name.
func CheckSheetName(name string) error {
	const longest = 31
	if name == "" || textLength(name) > longest || !utf8.ValidString(name) ||
		strings.ContainsAny(name, `\/?*[]:`) || strings.Trim(name, "'") != name {
		return fmt.Errorf(`a sheet's name has 1 to %d characters, none of \ / ? * [ ] :, and no ' at its ends`, longest)
	}
	return nil
}

// A Writer writes a workbook of one sheet. The same rows always give the same bytes.
type Writer struct {
	archive *zip.Writer
	sheet   io.Writer
	line    int    // the number of the last row
	xml     []byte // the memory for a row, which is reused
}

// NewWriter starts a workbook whose sheet has a name that passes [CheckSheetName].
func NewWriter(to io.Writer, sheet string) (*Writer, error) {
	w := &Writer{archive: zip.NewWriter(to)}
	w.archive.RegisterCompressor(zip.Deflate, func(packed io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(packed, flate.BestSpeed)
	})
	fixed := time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, part := range []struct{ name, text string }{
		{"[Content_Types].xml", contentTypes},
		{"_rels/.rels", fileRelationships},
		{"xl/workbook.xml", fmt.Sprintf(bookFormat, appendEscaped(nil, sheet))},
		{"xl/_rels/workbook.xml.rels", bookRelationships},
		{"xl/styles.xml", styleSheet},
		{"xl/worksheets/sheet1.xml", sheetStart},
	} {
		contents, err := w.archive.CreateHeader(&zip.FileHeader{Name: part.name, Method: zip.Deflate, Modified: fixed})
		if err != nil {
			return nil, err
		}
		if _, err := io.WriteString(contents, declaration+part.text); err != nil {
			return nil, err
		}
		w.sheet = contents
	}
	return w, nil
}

// WriteRow adds a row. No cell becomes a formula.
func (w *Writer) WriteRow(cells []starlark.Value) error {
	w.line++
	if w.line > maxRows || len(cells) > maxColumns {
		return fmt.Errorf("a sheet holds %d rows of %d cells: write a .csv or .jsonl file", maxRows, maxColumns)
	}
	line := strconv.Itoa(w.line)
	w.xml = w.xml[:0]
	w.add(`<row r="`, line, `">`)
	for i, cell := range cells {
		if err := w.addCell(grid.ColumnLetters(i), line, cell); err != nil {
			return fmt.Errorf("column %s: %w", grid.ColumnLetters(i), err)
		}
	}
	w.add(`</row>`)
	_, err := w.sheet.Write(w.xml)
	return err
}

// Close ends the workbook.
func (w *Writer) Close() error {
	if _, err := io.WriteString(w.sheet, sheetEnd); err != nil {
		return err
	}
	return w.archive.Close()
}

func (w *Writer) add(pieces ...string) {
	for _, piece := range pieces {
		w.xml = append(w.xml, piece...)
	}
}

func (w *Writer) addCell(column, line string, cell starlark.Value) error {
	text := value.Text(cell)
	switch {
	case text == "":
	case cell == starlark.True:
		w.add(`<c r="`, column, line, `" t="b"><v>1</v></c>`)
	case cell == starlark.False:
		w.add(`<c r="`, column, line, `" t="b"><v>0</v></c>`)
	case fitsNumber(cell):
		w.add(`<c r="`, column, line, `"><v>`, text, `</v></c>`)
	case !utf8.ValidString(text):
		return errors.New("the text is not UTF-8")
	case len(text) > maxText && textLength(text) > maxText:
		return fmt.Errorf("a cell holds %d characters, and the text has %d: shorten it, or write a .csv or .jsonl file",
			maxText, textLength(text))
	default:
		w.add(`<c r="`, column, line, `" t="inlineStr"><is><t xml:space="preserve">`)
		w.xml = appendEscaped(w.xml, text)
		w.add(`</t></is></c>`)
	}
	return nil
}

// fitsNumber reports whether v is a number that a spreadsheet can hold. One keeps only
// 15 digits, so a longer integer is written as text.
func fitsNumber(v starlark.Value) bool {
	switch v := v.(type) {
	case starlark.Int:
		return math.Abs(float64(v.Float())) < 1e15
	case starlark.Float:
		return math.Abs(float64(v)) <= math.MaxFloat64
	}
	return false
}

// textLength counts characters as a spreadsheet does.
func textLength(text string) (length int) {
	for _, c := range text {
		length += utf16.RuneLen(c)
	}
	return length
}

// appendEscaped appends text as the content of an element or an attribute.
func appendEscaped(xml []byte, text string) []byte {
	for i, c := range text {
		// What follows may be escaped too, and so end in the _ that would complete an escape.
		looksEscaped := c == '_' && len(text) >= i+escapeSize && startsEscape(text[i:i+escapeSize-1])
		switch {
		case c == '<' || c == '>' || c == '&' || c == '"':
			xml = fmt.Appendf(xml, "&#%d;", c)
		case c < ' ' && c != '\t' && c != '\n', c == 0xFFFE, c == 0xFFFF, looksEscaped:
			xml = fmt.Appendf(xml, "_x%04X_", c)
		default:
			xml = utf8.AppendRune(xml, c)
		}
	}
	return xml
}

// startsEscape reports whether text lacks only the last _ of an escape.
func startsEscape(text string) bool {
	_, ok := escapeAt(text + "_")
	return ok
}
