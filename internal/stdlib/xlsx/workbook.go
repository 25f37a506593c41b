// Package xlsx reads and writes the cells of Excel workbooks (ECMA-376), a row at a time.
//
// It does not use excelize, whose row reader hides each cell's type and style and
// ends in silence at damaged XML, and whose initialisation takes over a
// millisecond of every start.
package xlsx

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/starflow-lang/starflow/lang/value"
)

// The limits on a workbook that is read.
const (
	// MaxFile bounds the packed file, which is held in memory.
	MaxFile = 256 << 20
	// maxUnpacked bounds all the parts together.
	maxUnpacked = 2 << 30
	// maxStrings bounds the part with the text that cells share, which is held in memory.
	maxStrings = 512 << 20
	// maxElement bounds the XML of one row, of one text, and of a part that is read whole.
	maxElement = 32 << 20
	// maxTokens bounds the tags and the texts of the same.
	maxTokens = 2_000_000
	// maxToken bounds one of them. The longest cell takes a third of it.
	maxToken = 1 << 20
	maxDepth = 100
)

// The limits of the format.
const (
	maxRows    = 1 << 20
	maxColumns = 1 << 14
	maxText    = 32_767 // UTF-16 code units in a cell
)

// ErrNotWorkbook is wrapped by the error for a file of some other kind.
var ErrNotWorkbook = errors.New("it is not an .xlsx workbook")

// A Workbook is an open file.
type Workbook struct {
	// Sheets lists the sheets that have cells, which leaves out those that are charts.
	Sheets []Sheet

	parts    map[string]*zip.File // by their names in lower case
	related  []relationship       // the parts that the workbook's own part refers to
	calendar calendar

	// These are loaded along with the first sheet.
	loaded  bool
	strings sharedStrings
	formats []numberFormat // by the index of a cell's style
}

// A Sheet is one tab of a workbook.
type Sheet struct {
	Name   string
	Hidden bool
	part   string
}

// A relationship leads from one part to another.
type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// is reports whether the target is of a kind, such as "styles". The strict and the
// transitional form of the format differ only before that word.
func (r relationship) is(kind string) bool { return path.Base(r.Type) == kind }

// Open reads a workbook's list of sheets.
func Open(file []byte) (*Workbook, error) {
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, damaged(err)
	}
	w := &Workbook{parts: map[string]*zip.File{}}
	room := uint64(maxUnpacked)
	for _, part := range archive.File {
		// A part that unpacks to more than it declares fails when it is read.
		if part.UncompressedSize64 > room {
			return nil, fmt.Errorf("workbook size %w: a workbook may unpack to %d GiB", value.ErrLimit, maxUnpacked>>30)
		}
		room -= part.UncompressedSize64
		w.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	if w.parts["_rels/.rels"] == nil {
		return nil, ErrNotWorkbook
	}
	top, err := w.relationships("")
	if err != nil {
		return nil, err
	}
	main := targetOf(top, "officeDocument")
	if path.Ext(main) != ".xml" {
		return nil, ErrNotWorkbook
	}
	return w, w.readSheets(main)
}

var errDamaged = errors.New("the workbook is damaged or cut short")

func damaged(cause error) error { return fmt.Errorf("%w: %w", errDamaged, cause) }

// readSheets reads the workbook's own part.
func (w *Workbook) readSheets(name string) error {
	var book struct {
		XMLName xml.Name
		Writer  struct {
			Name string `xml:"appName,attr"`
		} `xml:"fileVersion"`
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	err := w.decode(name, &book)
	if err != nil {
		return err
	}
	if book.XMLName.Local != "workbook" {
		return ErrNotWorkbook
	}
	if book.Properties.Date1904 {
		w.calendar = from1904
	} else if book.Writer.Name == "Calc" {
		w.calendar = from1899
	}
	w.related, err = w.relationships(name)
	if err != nil {
		return err
	}
	byID := map[string]relationship{}
	for _, r := range w.related {
		byID[r.ID] = r
	}
	taken := map[string]bool{}
	for _, sheet := range book.Sheets {
		r, found := byID[sheet.ID]
		if !found {
			return damaged(fmt.Errorf("the sheet %q is missing", sheet.Name))
		}
		if taken[r.Target] {
			return damaged(fmt.Errorf("the sheet %q has the cells of another", sheet.Name))
		}
		if r.is("worksheet") {
			taken[r.Target] = true
			hidden := sheet.State == "hidden" || sheet.State == "veryHidden"
			w.Sheets = append(w.Sheets, Sheet{Name: unescape(sheet.Name), Hidden: hidden, part: r.Target})
		}
	}
	return nil
}

// relationships returns those of the named part, or for "" of the whole file.
// Their targets are names of parts.
func (w *Workbook) relationships(name string) ([]relationship, error) {
	var list struct {
		All []relationship `xml:"Relationship"`
	}
	folder, base := path.Split(name)
	err := w.decode(folder+"_rels/"+base+".rels", &list)
	for i, r := range list.All {
		target, isAbsolute := strings.CutPrefix(r.Target, "/")
		if !isAbsolute {
			target = path.Join(folder, target)
		}
		list.All[i].Target = strings.ToLower(target)
	}
	return list.All, err
}

// targetOf returns the first part of a kind, or "".
func targetOf(list []relationship, kind string) string {
	for _, r := range list {
		if r.is(kind) {
			return r.Target
		}
	}
	return ""
}

// decode reads a small part whole.
func (w *Workbook) decode(name string, into any) error {
	p, err := w.openPart(name)
	if err != nil {
		return err
	}
	err = xml.NewTokenDecoder(p).Decode(into)
	if errors.Is(err, value.ErrLimit) || errors.Is(err, errDamaged) {
		return err
	}
	if err != nil {
		return p.fault(err)
	}
	return p.finish()
}

// loadShared reads what all sheets refer to.
func (w *Workbook) loadShared() error {
	if w.loaded {
		return nil
	}
	if name := targetOf(w.related, "styles"); name != "" {
		if err := w.readFormats(name); err != nil {
			return err
		}
	}
	if name := targetOf(w.related, "sharedStrings"); w.parts[name] != nil {
		if err := w.readStrings(name); err != nil {
			return err
		}
	}
	w.loaded = true
	return nil
}
