//go:build unix

package shell

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// FuzzPlaceholder checks that a value arrives byte for byte in each quoting
// context. The scripts are fixed, use builtins alone, and have no program on their PATH.
func FuzzPlaceholder(f *testing.F) {
	const cat = `cat() { local line; while IFS= read -r line; do printf '%s\n' "$line"; done; printf %s "$line"; }; `
	needsProgram := regexp.MustCompile(`\b(env|printenv) |cat <\(`)
	for i, text := range fragments {
		f.Add(text, uint8(i))
	}
	r := newRig(f)
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		context := contexts[int(choice)%len(contexts)]
		if needsProgram.MatchString(context.script) || strings.Contains(text, "\x00") || text == "_other_" || len(text) > 10_000 {
			return
		}
		script, want := context.script, strings.ReplaceAll(context.want, "@", text)
		if strings.Contains(script, "cat") {
			script = cat + script
		}
		for _, script := range []string{script, "set +x; " + script} { // the second needs bash
			if got, err := r.run(script, named{"env": named{"PATH": r.dir}}, named{"v": text}); got != want || err != nil {
				t.Errorf("%s\nwith %q: got %q, %v; want %q", script, text, got, err, want)
			}
		}
		if left, _ := os.ReadDir(r.dir); len(left) > 0 {
			t.Fatalf("%q made the file %s", text, left[0].Name())
		}
	})
}
