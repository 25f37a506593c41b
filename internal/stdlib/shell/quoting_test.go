//go:build unix

package shell

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// A grammar gives the forms of each kind of text. In a form, W stands for a
// word, Q for text within double quotes, H for the text of a here-document, C
// for a command, and V for the placeholder.
var grammar = map[rune][]string{
	'C': {
		`printf '<%s>' W.`, `y=W; printf '<%s>' "$y."`, `cat <<< W.`, "cat <<END\nH.\nEND\n", "cat <<-END\n\tH.\n\tEND\n",
		"cat <<'END'\n$x \"V\" 'V' \\V.\nEND\n", "cat <<END || [[ -n a ]]\nH.\nEND\n", "cat <<END && let y=1\nH.\nEND\n",
		"cat <<END && ((1))\nH.\nEND\n", "cat <<E'N'D\n$x V.\nEND\n", "cat <<END; case a in a) ;; esac\nH.\nEND\n",
	},
	'W': {`V`, `'V'`, `"Q"`, `"Q"`, `$'V'`, `WW`, `${u:-W}`, `${x:+W}`, `"${x/a/W}"`, `\\V`, `\$V`, `"$(C)"`},
	'Q': {
		`V`, `'V'`, `\"V\"`, `QQ`, `${u:-Q}`, `${u:-W}`, `${x:+W}`,
		`${u:=Q}`, `${x/a/W}`, `${x%W}`, `$(C)`, "`C`", `\\V`, `\$V`,
	},
	'H': {
		`V`, `'V'`, `"V"`, `HH`, `${x#W}`, `${u:-H}`, `${x:+W}`,
		`${u:=W}`, `${x/a/W}`, `${x%W}`, `$(C)`, "`C`", `\\V`, `\$V`,
	},
}

func generate(random *rand.Rand, kind rune, depth int) string {
	forms := grammar[kind]
	if depth <= 0 {
		forms = forms[:2]
	}
	var text strings.Builder
	for _, c := range forms[random.IntN(len(forms))] {
		if grammar[c] != nil {
			text.WriteString(generate(random, c, depth-1))
		} else {
			text.WriteRune(c)
		}
	}
	return text.String()
}

// A hostile value must come out just where bash puts a harmless word that was
// written in its place, or else be refused.
func TestRandomQuotingAgreesWithBash(t *testing.T) {
	const harmless = "@@@"
	const rounds = 400
	random := rand.New(rand.NewPCG(7, 6))
	r := newRig(t)
	compared := 0
	for range rounds {
		form := "x=a; " + generate(random, 'C', 1+random.IntN(4))
		bash := exec.Command("bash", "--norc", "-e", "-c", strings.ReplaceAll(form, "V", harmless))
		var complaints strings.Builder
		bash.Stderr = &complaints
		bash.Dir = r.dir
		printed, err := bash.Output()
		if err != nil || complaints.Len() > 0 {
			continue
		}
		script := strings.ReplaceAll(form, "V", "{{v}}")
		command, err := r.build(script, nil)
		if err != nil {
			continue
		}
		text := hostileText(random) + ` "'\ * & .`
		got, err := r.start(command, named{"v": text})
		if err != nil && strings.HasPrefix(err.Error(), "{{v}}") {
			continue
		}
		compared++
		if want := strings.ReplaceAll(strings.TrimRight(string(printed), "\n"), harmless, text); got != want {
			t.Errorf("%q\n got %q, %v\nwant %q", script, got, err, want)
		}
	}
	if left, _ := os.ReadDir(r.dir); len(left) > 0 {
		t.Errorf("a value was run, and made %s", left[0].Name())
	}
	if compared < rounds/2 {
		t.Errorf("only %d of %d scripts were compared", compared, rounds)
	}
}

func hostileText(random *rand.Rand) string {
	var text strings.Builder
	for range 1 + random.IntN(4) {
		text.WriteString(fragments[random.IntN(len(fragments))])
	}
	return text.String()
}
