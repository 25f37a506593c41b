package format

import (
	"cmp"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"go.starlark.net/syntax"
)

// sameTree reports whether two nodes differ only in layout.
func sameTree(a, b syntax.Node) bool { return sameValue(reflect.ValueOf(a), reflect.ValueOf(b)) }

func sameValue(a, b reflect.Value) bool {
	if !a.IsValid() || !b.IsValid() || a.Type() != b.Type() {
		return !a.IsValid() && !b.IsValid()
	}
	switch x := a.Interface().(type) {
	case syntax.Position:
		return true
	case *big.Int:
		y, ok := b.Interface().(*big.Int)
		return ok && x.Cmp(y) == 0
	}
	switch a.Kind() {
	case reflect.Interface:
		return sameValue(withoutParens(a.Interface()), withoutParens(b.Interface()))
	case reflect.Pointer:
		return sameValue(a.Elem(), b.Elem())
	case reflect.Slice:
		same := a.Len() == b.Len()
		for i := 0; same && i < a.Len(); i++ {
			same = sameValue(a.Index(i), b.Index(i))
		}
		return same
	case reflect.Struct:
		for i := range a.NumField() {
			if field := a.Type().Field(i); field.IsExported() && field.Name != "Raw" &&
				!sameValue(a.Field(i), b.Field(i)) {
				return false
			}
		}
		return true
	}
	return a.Equal(b)
}

func withoutParens(node any) reflect.Value {
	if paren, ok := node.(*syntax.ParenExpr); ok {
		return withoutParens(paren.X)
	}
	return reflect.ValueOf(node)
}

// comments returns the text of each of a file's comments, sorted.
func comments(file *syntax.File) (texts []string) {
	seen := map[syntax.Position]bool{} // Walk meets a loaded name twice
	syntax.Walk(file, func(n syntax.Node) bool {
		if n != nil && n.Comments() != nil {
			for _, comment := range slices.Concat(n.Comments().Before, n.Comments().Suffix, n.Comments().After) {
				if !seen[comment.Start] {
					texts = append(texts, strings.TrimSpace(comment.Text))
					seen[comment.Start] = true
				}
			}
		}
		return true
	})
	slices.Sort(texts)
	return texts
}

// disguise rewrites what Bazel's formatter lacks or mishandles: a while as a for,
// a bytes literal or single-quoted text beyond plain ASCII as a name, and
// indenting tabs as spaces. The replacer undoes all but the last.
func disguise(file *syntax.File, src []byte) ([]byte, *strings.Replacer) {
	type edit struct {
		at       syntax.Position
		from, to string
	}
	text := string(src)
	marker := "_hidden"
	for strings.Contains(text, marker) {
		marker += "X"
	}
	var edits []edit
	inLiteral := map[int32]bool{} // the lines that begin inside one
	undo := []string{"for " + marker + " in", "while"}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.LoadStmt:
			return false // no name can stand for its literals
		case *syntax.WhileStmt:
			edits = append(edits, edit{n.While, "while", undo[0]})
		case *syntax.Literal:
			for line := range int32(strings.Count(n.Raw, "\n")) {
				inLiteral[n.TokenPos.Line+line+1] = true
			}
			if n.Token == syntax.BYTES ||
				strings.HasSuffix(n.Raw, "'") && strings.ContainsFunc(n.Raw, isEscapedOrExotic) {
				name := fmt.Sprintf("%s%d_", marker, len(undo))
				edits = append(edits, edit{n.TokenPos, n.Raw, name})
				undo = append(undo, name, doubleQuoted(n.Raw))
			}
		}
		return true
	})
	for i, line := range strings.Split(text, "\n") {
		indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		if at := (syntax.Position{Line: int32(i + 1), Col: 1}); strings.Contains(indent, "\t") && !inLiteral[at.Line] {
			edits = append(edits, edit{at, indent, strings.ReplaceAll(indent, "\t", "        ")})
		}
	}
	slices.SortFunc(edits, func(a, b edit) int {
		return cmp.Or(cmp.Compare(a.at.Line, b.at.Line), cmp.Compare(a.at.Col, b.at.Col))
	})

	var out []byte
	copied := 0
	offset := 0
	line := int32(1)
	col := int32(1)
	for _, e := range edits {
		for line < e.at.Line || col < e.at.Col {
			r, size := utf8.DecodeRuneInString(text[offset:])
			offset += size
			col++
			if r == '\n' {
				line++
				col = 1
			}
		}
		out = append(append(out, text[copied:offset]...), e.to...)
		copied = offset + len(e.from)
	}
	return append(out, text[copied:]...), strings.NewReplacer(undo...)
}

func isEscapedOrExotic(r rune) bool { return r == '\\' || r > '~' || r < ' ' && r != '\n' }

// doubleQuoted changes a literal's quotes, if no quote stands inside it.
func doubleQuoted(raw string) string {
	if inside := strings.Trim(strings.TrimLeft(raw, "rb"), "'"); strings.ContainsAny(inside, `'"`) ||
		strings.HasSuffix(inside, `\`) {
		return raw
	}
	return strings.ReplaceAll(raw, "'", `"`)
}
