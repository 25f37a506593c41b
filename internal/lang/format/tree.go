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

// sameValue compares two parts of syntax trees. It ignores positions, parentheses and how
// literals are spelt.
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
		if a.Len() != b.Len() {
			return false
		}
		for i := range a.Len() {
			if !sameValue(a.Index(i), b.Index(i)) {
				return false
			}
		}
		return true
	case reflect.Struct:
		for i := range a.NumField() {
			field := a.Type().Field(i)
			if field.IsExported() && field.Name != "Raw" && !sameValue(a.Field(i), b.Field(i)) {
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

// disguise hides from Bazel's formatter what it lacks or mishandles:
//
//   - A while becomes a for.
//   - A bytes literal becomes a name, and so does single-quoted text that is not plain ASCII.
//   - Tabs in indentation become spaces.
//
// The replacer that it returns undoes the first two.
func disguise(file *syntax.File, src []byte) ([]byte, *strings.Replacer) {
	text := string(src)
	marker := "_hidden"
	for strings.Contains(text, marker) {
		marker += "X"
	}
	var edits []edit
	inLiteral := map[int32]bool{} // the lines that begin inside a literal
	hiddenWhile := "for " + marker + " in"
	undo := []string{hiddenWhile, "while"}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.LoadStmt:
			return false // no name can stand for its literals
		case *syntax.WhileStmt:
			edits = append(edits, edit{n.While, "while", hiddenWhile})
		case *syntax.Literal:
			for line := range int32(strings.Count(n.Raw, "\n")) {
				inLiteral[n.TokenPos.Line+line+1] = true
			}
			singleQuoted := strings.HasSuffix(n.Raw, "'")
			if n.Token == syntax.BYTES || singleQuoted && strings.ContainsFunc(n.Raw, isEscapedOrExotic) {
				name := fmt.Sprintf("%s%d_", marker, len(undo))
				edits = append(edits, edit{n.TokenPos, n.Raw, name})
				undo = append(undo, name, doubleQuoted(n.Raw))
			}
		}
		return true
	})
	for i, line := range strings.Split(text, "\n") {
		start := syntax.Position{Line: int32(i + 1), Col: 1}
		indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		if strings.Contains(indent, "\t") && !inLiteral[start.Line] {
			edits = append(edits, edit{start, indent, strings.ReplaceAll(indent, "\t", "        ")})
		}
	}
	return applyEdits(text, edits), strings.NewReplacer(undo...)
}

// An edit replaces the text from, which starts at a position, with the text to.
type edit struct {
	at       syntax.Position
	from, to string
}

// applyEdits returns text with edits made, which must not overlap.
func applyEdits(text string, edits []edit) []byte {
	slices.SortFunc(edits, func(a, b edit) int {
		return cmp.Or(cmp.Compare(a.at.Line, b.at.Line), cmp.Compare(a.at.Col, b.at.Col))
	})
	var out []byte
	copied := 0
	offset := 0
	pos := syntax.Position{Line: 1, Col: 1} // of offset
	for _, e := range edits {
		for pos.Line < e.at.Line || pos.Col < e.at.Col {
			r, size := utf8.DecodeRuneInString(text[offset:])
			offset += size
			pos.Col++
			if r == '\n' {
				pos.Line++
				pos.Col = 1
			}
		}
		out = append(out, text[copied:offset]...)
		out = append(out, e.to...)
		copied = offset + len(e.from)
	}
	return append(out, text[copied:]...)
}

func isEscapedOrExotic(r rune) bool { return r == '\\' || r > '~' || r < ' ' && r != '\n' }

// doubleQuoted changes a literal's quotes, if no quote stands inside it.
func doubleQuoted(raw string) string {
	inside := strings.Trim(strings.TrimLeft(raw, "rb"), "'")
	if strings.ContainsAny(inside, `'"`) || strings.HasSuffix(inside, `\`) {
		return raw
	}
	return strings.ReplaceAll(raw, "'", `"`)
}
