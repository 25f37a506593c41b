package format

import (
	"os"
	"path/filepath"
	"testing"

	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/script"
)

func TestSource(t *testing.T) {
	for src, want := range map[string]string{
		"":                                               "",
		"\uFEFFx=f(a=1)\r\ny='''a\r\nb'''":               "x = f(a = 1)\ny = \"\"\"a\nb\"\"\"\n",
		"while(x<1) :  # c\n  x+=1":                      "while (x < 1):  # c\n    x += 1\n",
		"_hidden='é';x=b'\\xff'\nwhile x:f()":            "_hidden = \"é\"\nx = b\"\\xff\"\nwhile x:\n    f()\n",
		"def f():\n\treturn \"\"\"a\n\tb\"\"\"":          "def f():\n    return \"\"\"a\n\tb\"\"\"\n",
		`x='\u00e9\U0001F600\a'+r'\d'`:                   `x = "\u00e9\U0001F600\a" + r"\d"` + "\n",
		`x=['it\'s','\'','é"',"é\u00e9\a",r"é\d",'a\\']`: `x = ['it\'s', '\'', 'é"', "é\u00e9\a", r"é\d", 'a\\']` + "\n",
		// Order is meaning.
		"load('b','z','a') # l\nload('a','b')\nf(srcs=['b','a'],name=1)": "load(\"b\", \"z\", \"a\")  # l\nload(\"a\", \"b\")\n\nf(srcs = [\"b\", \"a\"], name = 1)\n",
	} {
		for _, src := range []string{src, want} {
			if got, err := Source("a.star", []byte(src)); err != nil || string(got) != want {
				t.Errorf("%q: got %q, %v, want %q", src, got, err, want)
			}
		}
	}
}

func TestVerifyRefusesAnyChange(t *testing.T) {
	for src, changed := range map[string]string{
		"x = a[1:]":                 "x = a[:1]",
		"x = (a + b) * c":           "x = a + b * c",
		"x = 1":                     "x = 1.0",
		"x = 'a'":                   "x = b'a'",
		"x = (1,)":                  "x = (1)",
		"x = 1 # a":                 "x = 1",
		"f(\n# a\n1)":               "f(1)",
		"if a:\n  f()\n  g()":       "if a:\n  f()\ng()",
		"x = 100000000000000000000": "x = 100000000000000000001",
	} {
		before, err := script.Dialect().Parse("a.star", src, syntax.RetainComments)
		if err != nil || verify(before, []byte(src)) != nil || verify(before, []byte(changed)) == nil {
			t.Errorf("%q and %q were not told apart (%v)", src, changed, err)
		}
	}
}

func TestTheExamplesCanBeFormatted(t *testing.T) {
	files, _ := filepath.Glob("../../../scripts/*.star")
	for _, file := range append(files, "../../../stdlib/praisonai.star") {
		src, err := os.ReadFile(file)
		if err == nil {
			_, err = Source(file, src)
		}
		if err != nil {
			t.Error(err)
		}
	}
}
