package xlsx

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A numberFormat is what a cell's style says that its number means. The zero value is a plain number.
type numberFormat struct {
	date    bool // it shows a year, a month or a day
	clock   bool // it shows hours, minutes or seconds
	elapsed bool // its hours go on past 24
	boolean bool // it shows TRUE or FALSE
	digits  int  // how many digits it fills with leading zeros
}

func (w *Workbook) readFormats(name string) error {
	var styles struct {
		Codes []struct {
			ID   int    `xml:"numFmtId,attr"`
			Code string `xml:"formatCode,attr"`
		} `xml:"numFmts>numFmt"`
		Cells []struct {
			ID int `xml:"numFmtId,attr"`
		} `xml:"cellXfs>xf"`
	}
	if err := w.decode(name, &styles); err != nil {
		return err
	}
	custom := map[int]numberFormat{}
	for _, code := range styles.Codes {
		custom[code.ID] = parseFormat(code.Code)
	}
	for _, style := range styles.Cells {
		format, isCustom := custom[style.ID]
		if !isCustom {
			format = builtinFormat(style.ID)
		}
		w.formats = append(w.formats, format)
	}
	return nil
}

// builtinFormat returns a format that files refer to by its number alone.
// Those from 27 to 36 and from 50 up are for Chinese, Japanese, Korean and Thai.
func builtinFormat(id int) numberFormat {
	within := func(first, last int) bool { return first <= id && id <= last }
	switch {
	case id == 22, id == 77:
		return numberFormat{date: true, clock: true}
	case id == 46, id == 79:
		return numberFormat{clock: true, elapsed: true}
	case within(18, 21), within(32, 33), within(45, 47), within(75, 80):
		return numberFormat{clock: true}
	case within(14, 17), within(27, 36), within(50, 58), within(71, 74), id == 81:
		return numberFormat{date: true}
	}
	return numberFormat{}
}

// decorations matches the parts of a format that show nothing of the number: literal
// text, padding, colours, conditions, locales, and words whose letters are no codes.
var decorations = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|standard|am/pm|a/p`)
})

// parseFormat reads a format code, such as "dd/mm/yyyy" or "00000".
func parseFormat(code string) numberFormat {
	if code == `"TRUE";"TRUE";"FALSE"` { // LibreOffice's
		return numberFormat{boolean: true}
	}
	var f numberFormat
	codes := decorations().ReplaceAllStringFunc(strings.ToLower(code), func(decoration string) string {
		if unit := strings.Trim(decoration, "[]"); decoration[0] == '[' && strings.Trim(unit, "hms") == "" {
			f.elapsed = true
			return "h"
		}
		return ""
	})
	codes, _, _ = strings.Cut(codes, ";") // the section for positive numbers
	f.clock = strings.ContainsAny(codes, "hs")
	f.date = strings.ContainsAny(codes, "yd") || strings.Contains(codes, "m") && !f.clock
	if strings.Trim(codes, "0- ") == "" {
		f.digits = strings.Count(codes, "0")
	}
	return f
}

// spell returns a stored number as text.
func (f numberFormat) spell(stored string, dates calendar) string {
	number, err := strconv.ParseFloat(stored, 64)
	switch {
	case err != nil:
		return stored
	case f.boolean:
		return strings.ToUpper(strconv.FormatBool(number != 0))
	case f.date || f.clock:
		if text, ok := f.spellTime(number, dates); ok {
			return text
		}
	}
	if !isDigits(strings.TrimPrefix(stored, "-")) { // An integer may have more digits than a float holds.
		stored = spellFloat(number)
	}
	if isDigits(stored) && len(stored) < f.digits {
		return strings.Repeat("0", f.digits-len(stored)) + stored
	}
	return stored
}

func isDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }

// spellFloat returns the fewest digits that read back as number.
func spellFloat(number float64) string {
	if size := math.Abs(number); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.FormatFloat(number, 'e', -1, 64)
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

// A calendar is a way to number the days.
type calendar uint8

const (
	from1900 calendar = iota // Excel's usual one
	from1899                 // LibreOffice's, which agrees with that from 1 March 1900
	from1904
)

const (
	dayMillis = 24 * 60 * 60 * 1000
	// firstOfMarch is the number of 1 March 1900, before which Excel counts a 29 February that never was.
	firstOfMarch = 61
)

// spellTime returns a number of days as a date, a time of day or a duration. It
// reports false if no date has that number.
func (f numberFormat) spellTime(days float64, dates calendar) (string, bool) {
	const beyondYear9999 = 3_000_000
	if math.IsNaN(days) || math.Abs(days) > beyondYear9999 {
		return "", false
	}
	millis := int64(math.Round(days * dayMillis))
	if f.elapsed || !f.date && days < firstOfMarch {
		return spellClock(millis), true
	}
	epoch := time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	if dates == from1904 {
		epoch = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	} else if dates == from1900 && days >= 1 && days < firstOfMarch-1 {
		epoch = epoch.AddDate(0, 0, 1)
	}
	moment := time.UnixMilli(epoch.UnixMilli() + millis).UTC()
	layout := time.DateOnly
	if f.clock || millis%dayMillis != 0 {
		layout = "2006-01-02T15:04:05.999"
	}
	return moment.Format(layout), moment.Year() >= 1 && moment.Year() <= 9999
}

// spellClock returns a span of time as hours, minutes and seconds.
func spellClock(millis int64) string {
	if millis < 0 {
		return "-" + spellClock(-millis)
	}
	const hourMillis = dayMillis / 24
	return fmt.Sprintf("%02d:%s", millis/hourMillis, time.UnixMilli(millis).UTC().Format("04:05.999"))
}
