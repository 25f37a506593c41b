package value

import (
	"encoding/base64"
	"fmt"
	"iter"
	"unicode/utf8"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
)

// AppendJSON appends v to buf as compact JSON, with keys in their order.
// Tuples, sets and ranges become arrays, structs objects, bytes base64 text,
// times RFC 3339 text, durations text such as "1m30s", and a secret "***".
// Bytes of a string that are not UTF-8 become U+FFFD. On an error, buf comes
// back as it was.
func AppendJSON(buf []byte, v starlark.Value) ([]byte, error) { return appendJSON(buf, v, false) }

func appendJSON(buf []byte, v starlark.Value, lenient bool) ([]byte, error) {
	if err := checkShape(v); err != nil {
		return buf, err
	}
	w := jsonWriter{buf, lenient}
	if err := w.write(v, 0); err != nil {
		return buf, err
	}
	return w.buf, nil
}

type jsonWriter struct {
	buf     []byte
	lenient bool // write the text of what JSON cannot hold
}

func (w *jsonWriter) write(v starlark.Value, depth int) error {
	switch v := v.(type) {
	case starlark.String:
		w.buf = appendQuoted(w.buf, string(v))
	case starlark.Int, starlark.Bool:
		w.buf = AppendText(w.buf, v)
	case nil, starlark.NoneType:
		w.buf = append(w.buf, "null"...)
	case starlark.Float:
		if !isFinite(float64(v)) {
			return w.foreign(v, v.String())
		}
		w.buf = appendFloat(w.buf, v)
	case starlark.Bytes:
		w.buf = append(base64.StdEncoding.AppendEncode(append(w.buf, '"'), []byte(v)), '"')
	case startime.Time, startime.Duration, Secret:
		w.buf = appendQuoted(w.buf, Text(v))
	case *Struct, starlark.IterableMapping:
		return w.object(v, depth+1)
	case starlark.Sequence:
		return w.array(v, depth+1)
	default:
		return w.foreign(v, "a "+v.Type())
	}
	return nil
}

func (w *jsonWriter) foreign(v starlark.Value, what string) error {
	if !w.lenient {
		return fmt.Errorf("JSON cannot hold %s", what)
	}
	w.buf = appendQuoted(w.buf, v.String())
	return nil
}

func (w *jsonWriter) array(v starlark.Sequence, depth int) error {
	if depth > MaxDepth && !IsRange(v) {
		return errDepth
	}
	w.buf = append(w.buf, '[')
	for i, element := range elements(v) {
		if i > 0 {
			w.buf = append(w.buf, ',')
		}
		if err := w.write(element, depth); err != nil {
			return atIndex(i, err)
		}
	}
	w.buf = append(w.buf, ']')
	return nil
}

func (w *jsonWriter) object(v starlark.Value, depth int) error {
	if depth > MaxDepth {
		return errDepth
	}
	w.buf = append(w.buf, '{')
	first := true
	keysAreText := true
	for key, element := range entries(v) {
		if !first {
			w.buf = append(w.buf, ',')
		}
		first = false
		keysAreText = keysAreText && isText(key)
		w.buf = append(appendQuoted(w.buf, keyText(key)), ':')
		if err := w.write(element, depth); err != nil {
			return atKey(key, err)
		}
	}
	w.buf = append(w.buf, '}')
	if keysAreText || w.lenient {
		return nil
	}
	return checkKeys(v)
}

// checkKeys refuses keys that JSON has no name for, or the same name.
func checkKeys(mapping starlark.Value) error {
	keysAreText := true
	for key := range entries(mapping) {
		keysAreText = keysAreText && isText(key)
	}
	if keysAreText {
		return nil
	}
	seen := map[string]starlark.Value{}
	for key := range entries(mapping) {
		if identify(key).at != nil {
			return fmt.Errorf("JSON cannot hold a %s as a key", key.Type())
		}
		name := string([]rune(keyText(key)))
		if other, ok := seen[name]; ok {
			return fmt.Errorf("the keys %s and %s would be the same in JSON", other, key)
		}
		seen[name] = key
	}
	return nil
}

func isText(key starlark.Value) bool {
	name, ok := key.(starlark.String)
	return ok && utf8.ValidString(string(name))
}

func keyText(key starlark.Value) string {
	if _, ok := key.(starlark.NoneType); ok {
		return "null"
	}
	return Text(key)
}

// elements yields the elements of a sequence with their indexes.
func elements(v starlark.Sequence) iter.Seq2[int, starlark.Value] {
	return func(yield func(int, starlark.Value) bool) {
		if indexable, ok := v.(starlark.Indexable); ok {
			for i := 0; i < v.Len() && yield(i, indexable.Index(i)); i++ {
			}
			return
		}
		it := v.Iterate()
		defer it.Done()
		var element starlark.Value
		for i := 0; it.Next(&element) && yield(i, element); i++ {
		}
	}
}

// entries yields the fields of a struct, or the items of a mapping.
func entries(v starlark.Value) iter.Seq2[starlark.Value, starlark.Value] {
	return func(yield func(key, value starlark.Value) bool) {
		switch v := v.(type) {
		case *Struct:
			for i := 0; i < len(v.fields) && yield(starlark.String(v.fields[i].Key), v.fields[i].Value); i++ {
			}
		case starlark.IterableMapping:
			for _, item := range v.Items() {
				if !yield(item[0], item[1]) {
					return
				}
			}
		}
	}
}

func appendQuoted(buf []byte, s string) []byte {
	const hex = "0123456789abcdef"
	buf = append(buf, '"')
	start := 0
	for i := 0; i < len(s); {
		c := s[i]
		if c >= utf8.RuneSelf {
			r, size := utf8.DecodeRuneInString(s[i:])
			if r == utf8.RuneError && size == 1 {
				buf = append(append(buf, s[start:i]...), `\ufffd`...)
				start = i + 1
			}
			i += size
			continue
		}
		i++
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		buf = append(buf, s[start:i-1]...)
		start = i
		switch c {
		case '"', '\\':
			buf = append(buf, '\\', c)
		case '\n':
			buf = append(buf, `\n`...)
		case '\r':
			buf = append(buf, `\r`...)
		case '\t':
			buf = append(buf, `\t`...)
		default:
			buf = append(buf, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(buf, s[start:]...), '"')
}
