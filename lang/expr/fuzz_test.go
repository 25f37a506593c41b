package expr

import (
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/value"
)

// FuzzConditionValues checks that a value is only ever data, whatever it holds.
func FuzzConditionValues(f *testing.F) {
	for _, seed := range [][2]string{
		{"ok", " ok\n"}, {"1 or true", "1"}, {`" == "`, "{{a}}"}, {" 90\n", "+90.0"}, {"N/A", "5"}, {"9007199254740993", "9007199254740992"},
		{"-.5e1", "007"}, {"ÉTÉ", "\xff"}, {"1_000", "inf"},
	} {
		f.Add(seed[0], seed[1])
	}
	// Within these lengths a float holds a decimal closely enough to keep its order.
	decimal := regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	exact := regexp.MustCompile(`^[+-]?(\d{1,7}|\d{0,7}\.\d{1,7}([eE][+-]?\d)?)$`)
	whole := regexp.MustCompile(`^[+-]?\d{1,300}$`)
	conditions := map[string]*Condition{}
	f.Fuzz(func(t *testing.T, a, b string) {
		vars := varMap{"a": starlark.String(a), "b": starlark.String(b), "both": starlark.String(a + " " + b), "list": starlark.Tuple{starlark.String(b)}}
		check := func(src string, want bool, wantError bool) {
			if conditions[src] == nil {
				conditions[src] = mustCondition(t, src)
			}
			if got, err := conditions[src].Eval(vars); (err != nil) != wantError || err == nil && got != want {
				t.Errorf("%s, with a = %q and b = %q: got %v, %v", src, a, b, got, err)
			}
		}
		x, y := strings.TrimSpace(a), strings.TrimSpace(b)
		check("{{a}} == {{b}}", x == y, false)
		check(`"{{a}}" != '{{b}}'`, x != y, false)
		check("{{a}} in {{list}}", x == y, false)
		check("{{both}} contains {{a}} and {{b}} in {{both}}", true, false)
		check("{{a}}", !slices.ContainsFunc([]string{"", "false", "no", "0"}, func(no string) bool { return strings.EqualFold(x, no) }), false)
		switch {
		case !decimal.MatchString(x) || !decimal.MatchString(y):
			check("{{a}} < {{b}}", false, true)
		case exact.MatchString(x) && exact.MatchString(y), whole.MatchString(x) && whole.MatchString(y):
			m, _ := new(big.Rat).SetString(x)
			n, _ := new(big.Rat).SetString(y)
			check("{{a}} < {{b}}", m.Cmp(n) < 0, false)
			check("{{a}} >= {{b}}", m.Cmp(n) >= 0, false)
		}
	})
}

// FuzzConditionLogic compares and, or, not and parentheses with Starlark's.
func FuzzConditionLogic(f *testing.F) {
	f.Add([]byte{0, 3, 1, 2, 4, 0})
	f.Add([]byte{4, 4, 5, 1, 3, 0, 6, 2, 4, 7})
	words := []string{"True", "False", "and", "or", "not", "(", ")", "1 < 2", "2 != 2"}
	f.Fuzz(func(t *testing.T, choices []byte) {
		src, depth, wantsOperand := "", 0, true
		for _, choice := range choices[:min(len(choices), 60)] {
			word := words[int(choice)%len(words)]
			if follows := word == "and" || word == "or" || word == ")"; follows == wantsOperand || word == ")" && depth == 0 {
				continue
			}
			src, depth = src+word+" ", depth+strings.Count(word, "(")-strings.Count(word, ")")
			wantsOperand = slices.Contains([]string{"and", "or", "not", "("}, word)
		}
		if wantsOperand {
			src += "True"
		}
		src += strings.Repeat(")", depth)
		want, err := starlark.EvalOptions(new(syntax.FileOptions), new(starlark.Thread), "", src, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := mustCondition(t, src).Eval(nil); err != nil || starlark.Bool(got) != want {
			t.Errorf("%s: got %v, %v", src, got, err)
		}
	})
}

// FuzzTemplateValues checks that a value arrives whole, and is not expanded again.
func FuzzTemplateValues(f *testing.F) {
	for _, seed := range []string{"", "{{v}}", `}} {{"{{"}} \`, "\xff\x00\u2028", "é\r\n"} {
		f.Add("Dear }}", seed)
	}
	f.Fuzz(func(t *testing.T, literal, text string) {
		literal = strings.ReplaceAll(literal, "{", "")
		v := starlark.String(text)
		vars := varMap{"v": v, "row": value.Dict(value.Entry{Key: text, Value: v}), "pair": starlark.Tuple{v, v}}
		src := strings.Join([]string{"", "{{v}}", "{{ row[v] }}", "{{pair[-1]}}", "{{missing | default(v)}}", "{{pair | join(v)}}", "{{v | length}}", ""}, literal)
		want := strings.Join([]string{"", text, text, text, text, text + text + text, fmt.Sprint(utf8.RuneCountInString(text)), ""}, literal)
		if got, err := mustTemplate(t, src).Render(vars); got != want || err != nil {
			t.Errorf("%q with %q: got %q, %v", src, text, got, err)
		}
		var decoded struct {
			Text string
			Pair [2]string
		}
		got, err := mustTemplate(t, `{"text":{{v | json}},"pair":{{pair}}}`).Render(vars)
		if valid := string([]rune(text)); err != nil || json.Unmarshal([]byte(got), &decoded) != nil || decoded.Text != valid || decoded.Pair[1] != valid {
			t.Errorf("%q as JSON: got %s, %v", text, got, err)
		}
	})
}

// FuzzMatcherWords compares the matcher with its rules, applied to lists of words.
func FuzzMatcherWords(f *testing.F) {
	f.Add([]byte{0}, []byte{1, 0}, []byte{2}, []byte{7, 1, 0})
	f.Add([]byte{2}, []byte{3, 2}, []byte{0}, []byte{5, 3, 2, 7, 0})
	f.Add([]byte{0}, []byte{2}, []byte{8}, []byte{4, 6, 0, 18, 8})
	vocabulary := []string{"approved", "not", "good", "very", "unapproved", "never", "isn't", "it", "é"}
	f.Fuzz(func(t *testing.T, a, b, c, said []byte) {
		wordsOf := func(choices []byte) (words []string) {
			for _, choice := range choices[:min(len(choices), 12)] {
				words = append(words, vocabulary[int(choice)%len(vocabulary)])
			}
			return words
		}
		keys, text := [][]string{wordsOf(a), wordsOf(b), wordsOf(c)}, wordsOf(said)
		spelt := []string{strings.Join(keys[0], " "), strings.Join(keys[1], " "), strings.Join(keys[2], " ")}
		m, err := NewMatcher(spelt)
		if err != nil || slices.Contains(spelt, "") {
			return
		}
		for _, typed := range []string{strings.Join(text, " "), strings.ToUpper(" " + strings.Join(text, " \n"))} {
			if got, want := m.Match(typed), matchWords(keys, text); got != want {
				t.Errorf("%q in %q: got %d, want %d", spelt, typed, got, want)
			}
		}
	})
}

func matchWords(keys [][]string, text []string) int {
	if i := slices.IndexFunc(keys, func(key []string) bool { return slices.Equal(key, text) }); i >= 0 {
		return i
	}
	places := func(key, in []string) (starts []int) {
		for at := 0; at+len(key) <= len(in); at++ {
			if slices.Equal(in[at:at+len(key)], key) {
				starts = append(starts, at)
			}
		}
		return starts
	}
	var said []int
	for i, key := range keys {
		counts := func(at int) bool {
			covers := func(longer []string) bool {
				return len(longer) > len(key) && slices.ContainsFunc(places(longer, text), func(start int) bool { return start <= at && at+len(key) <= start+len(longer) })
			}
			negated := at > 0 && slices.Contains([]string{"not", "never", "isn't"}, text[at-1])
			return !negated && !slices.ContainsFunc(keys, covers)
		}
		if slices.ContainsFunc(places(key, text), counts) {
			said = append(said, i)
		}
	}
	longest := slices.DeleteFunc(slices.Clone(said), func(i int) bool {
		return slices.ContainsFunc(said, func(j int) bool { return j != i && places(keys[i], keys[j]) != nil })
	})
	if len(longest) != 1 {
		return -1
	}
	return longest[0]
}
