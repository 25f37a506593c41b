package format

import (
	"fmt"
	"slices"
	"testing"

	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/script"
)

// FuzzSource checks that formatting keeps every name, operator and value in its
// order, and that a formatted file passes a second formatting unchanged.
func FuzzSource(f *testing.F) {
	for _, seed := range []string{
		"def f(a,*b,c=1,**d):\n\t'''Doc.'''\n\twhile a: a-=1  # down\n\treturn [x for x in b if not x],{1:2}\n",
		"load('m','a',b='c')\r\nx=b'\\xff'+r'\\d'+'é\\n' if a[1:-1:2] else lambda y:(y,)\r\n",
		"if a:\n  pass\n# why\nelif b not in c:\n  f(\n  1, # one\n  0x1F,1e3)\nelse:\n  for a,b in c: break\n",
		"'\xbd'",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, src string) {
		once, err := Source("a.star", []byte(src))
		if err != nil {
			return
		}
		if before, after := meaning(t, []byte(src)), meaning(t, once); !slices.Equal(before, after) {
			t.Errorf("%q became %q: %q, then %q", src, once, before, after)
		}
		if twice, err := Source("a.star", once); err != nil || string(twice) != string(once) {
			t.Errorf("%q became %q, and then %q, %v", src, once, twice, err)
		}
	})
}

func meaning(t *testing.T, src []byte) (parts []string) {
	file, err := script.Source{Name: "a.star", Text: src}.Parse()
	if err != nil {
		t.Fatal(err)
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil, *syntax.ParenExpr:
		case *syntax.Ident:
			parts = append(parts, n.Name)
		case *syntax.Literal:
			parts = append(parts, fmt.Sprint(n.Token, n.Value))
		case *syntax.BinaryExpr:
			parts = append(parts, n.Op.String())
		default:
			parts = append(parts, fmt.Sprintf("%T", n))
		}
		return true
	})
	return parts
}
