package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/grid"
	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/internal/stdlib/xlsx"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// parseWorkbook reads a sheet up to its header, and returns the rows after it.
func parseWorkbook(origin grid.Origin, r io.Reader) (textfile.Items, error) {
	book, err := openWorkbook(origin.Path, r)
	if err != nil {
		return nil, err
	}
	sheet, err := chooseSheet(book, origin)
	if err != nil {
		return nil, err
	}
	origin.Sheet = sheet.Name
	rows, err := book.Rows(sheet)
	if err != nil {
		return nil, fault(origin.Name(), err)
	}
	s := &sheetReader{origin: origin, rows: rows}
	if err := s.readAhead(); err != nil {
		return nil, err
	}
	if len(s.ahead) == 0 {
		return nil, origin.NoHeader()
	}
	at, err := origin.FindHeader(s.ahead)
	if err != nil {
		return nil, err
	}
	header := s.ahead[at]
	s.ahead = s.ahead[at+1:]
	return origin.Rows(header, grid.Body{First: s.ahead, Next: s.next})
}

// fault returns the failure for what is wrong with the named workbook or sheet.
func fault(name string, err error) error {
	return engine.Fail(engine.Permanent, fmt.Errorf("%s: %w", name, err))
}

// openWorkbook reads the packed file whole, since a zip file is read from its end.
func openWorkbook(path string, r io.Reader) (*xlsx.Workbook, error) {
	file, err := io.ReadAll(io.LimitReader(r, xlsx.MaxFile+1))
	switch {
	case err != nil:
		return nil, effect.FileError("read", path, err)
	case len(file) > xlsx.MaxFile:
		return nil, fault(path, fmt.Errorf("workbook size %w: the file may hold %d MiB", value.ErrLimit, xlsx.MaxFile>>20))
	case len(file) == 0:
		return nil, fault(path, errors.New("the file is empty"))
	case bytes.HasPrefix(file, []byte(textfile.OfficeSignature)):
		return nil, textfile.OldWorkbook(path)
	case !bytes.HasPrefix(file, []byte(textfile.ZipSignature)):
		return nil, fault(path, fmt.Errorf("%w: if it holds CSV, read it with from_csv or csv.rows", xlsx.ErrNotWorkbook))
	}
	book, err := xlsx.Open(file)
	if errors.Is(err, xlsx.ErrNotWorkbook) {
		err = fmt.Errorf("%w, but another kind of zip file: save it as .xlsx", err)
	}
	if err != nil {
		return nil, fault(path, err)
	}
	return book, nil
}

// chooseSheet returns the sheet that origin names, or else the only visible one that holds data.
func chooseSheet(book *xlsx.Workbook, origin grid.Origin) (xlsx.Sheet, error) {
	if origin.Sheet != "" {
		return namedSheet(book, origin)
	}
	var filled []xlsx.Sheet
	for _, sheet := range book.Sheets {
		if sheet.Hidden {
			continue
		}
		rows, err := book.Rows(sheet)
		if err != nil {
			return xlsx.Sheet{}, fault(origin.Path, err)
		}
		// A sheet with a fault counts as filled, and reports it if it is read.
		if _, err := rows.Next(nil); !errors.Is(err, io.EOF) {
			filled = append(filled, sheet)
		}
	}
	switch len(filled) {
	case 0:
		return xlsx.Sheet{}, origin.NoHeader()
	case 1:
		return filled[0], nil
	}
	origin.Sheet = filled[0].Name
	return xlsx.Sheet{}, fault(origin.Path, fmt.Errorf("several sheets hold data: %s; choose one with sheet, as in %s",
		listOf(filled), origin.Call()))
}

// namedSheet finds a sheet as a spreadsheet does, whatever the case of its name.
func namedSheet(book *xlsx.Workbook, origin grid.Origin) (xlsx.Sheet, error) {
	var names []string
	for _, sheet := range book.Sheets {
		if strings.EqualFold(sheet.Name, origin.Sheet) {
			return sheet, nil
		}
		names = append(names, sheet.Name)
	}
	return xlsx.Sheet{}, fault(origin.Path, fmt.Errorf("there is no sheet %q among %s%s",
		origin.Sheet, listOf(book.Sheets), diag.DidYouMean(origin.Sheet, names)))
}

func listOf(sheets []xlsx.Sheet) string {
	names := make([]string, len(sheets))
	for i, sheet := range sheets {
		names[i] = strconv.Quote(sheet.Name)
	}
	return strings.Join(names, ", ")
}

// A sheetReader gives a sheet's records as they would be in a CSV file that a
// spreadsheet saved: padded with empty cells to one width.
type sheetReader struct {
	origin grid.Origin
	rows   *xlsx.Rows
	ahead  []grid.Record // those that have been read already
	err    error         // what follows them, if reading ahead has failed or ended
	width  int
}

// readAhead passes over the rows to skip, and reads the sample. A fault after the
// first rows waits for its turn.
func (s *sheetReader) readAhead() error {
	for size := 0; len(s.ahead) < grid.SampleLines && size < grid.SampleBytes; {
		record, err := s.read(nil)
		if err != nil {
			s.err = err
			break
		}
		if record.Line <= s.origin.Skip {
			continue
		}
		s.ahead = append(s.ahead, record)
		s.width = max(s.width, len(record.Cells))
		for _, cell := range record.Cells {
			size += len(cell)
		}
	}
	for i, record := range s.ahead {
		s.ahead[i] = s.padded(record)
	}
	const enoughToJudge = 3 // a title, a header and a row
	if len(s.ahead) < enoughToJudge && !errors.Is(s.err, io.EOF) {
		return s.err
	}
	return nil
}

func (s *sheetReader) read(room []string) (grid.Record, error) {
	record, err := s.rows.Next(room)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fault(s.origin.Name(), err)
	}
	return record, err
}

func (s *sheetReader) next(room []string) (grid.Record, error) {
	if len(s.ahead) > 0 {
		record := s.ahead[0]
		s.ahead = s.ahead[1:]
		return record, nil
	}
	if s.err != nil {
		return grid.Record{}, s.err
	}
	record, err := s.read(room)
	return s.padded(record), err
}

func (s *sheetReader) padded(record grid.Record) grid.Record {
	record.Cells = append(record.Cells, make([]string, max(s.width-len(record.Cells), 0))...)
	return record
}

// sheetToWrite returns the name that a call gives the sheet, and records any fault in args.
func sheetToWrite(args *script.Args) string {
	name := args.String("sheet")
	args.Reject("sheet", xlsx.CheckSheetName(name))
	return name
}

// checkOnlySheet refuses to replace a workbook that has other sheets than the named one.
// Whoever names a sheet may expect the others to stay.
func checkOnlySheet(files *effect.Files, path, name string) error {
	if info, err := files.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := files.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	book, err := openWorkbook(path, file)
	if err != nil {
		return nil // It has no sheets to lose.
	}
	for _, sheet := range book.Sheets {
		if !strings.EqualFold(sheet.Name, name) {
			return fmt.Errorf("the whole workbook would be replaced, and its sheet %q lost: "+
				"write to another file, or first delete this one with fs.remove", sheet.Name)
		}
	}
	return nil
}

func writeWorkbook(w io.Writer, sheet string, rows *grid.Output) error {
	book, err := xlsx.NewWriter(w, sheet)
	if err != nil {
		return err
	}
	if err := rows.EachLine(book.WriteRow); err != nil {
		return err
	}
	return book.Close()
}
