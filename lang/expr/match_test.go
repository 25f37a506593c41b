package expr

import (
	"strings"
	"testing"
)

var matchCases = []struct{ keys, text, want string }{
	{"approved|not approved", " APPROVED\n", "approved"},
	{"approved|not approved", "It is not\n approved.", "not approved"},
	{"approved|not approved", "Approved, thanks", "approved"},
	{"approved|not approved", "unapproved", ""},
	{"approved", "It was never approved", ""},
	{"approved", "It isn’t approved", ""},
	{"approved", "NOT **approved**", ""},
	{"approved", "Why not? _Approved_", "approved"},
	{"approved", "The knot approved", "approved"},
	{"approved", "Not approved at first, but approved now", "approved"},
	{"approve", "I cannot approve", ""},
	{"urgent", "non-urgent", ""},
	{"approved|rejected", "not approved but rejected", "rejected"},
	{"approved|rejected", "approved or rejected", ""},
	{"good|very good", "good, even very good", "very good"},
	{"good|very good", "not very good", ""},
	{"bug|debug", "a bug in debug", ""},
	{"review", "needs_review", ""},
	{"1|2", "Scored 1.5", ""},
	{"1|2", "Option 2.", "2"},
	{"can", "I can't", ""},
	{"c|c++", "in C++, please", "c++"},
	{"café|caf", "Le CAFE\u0301!", "café"},
	{"straße", "STRASSE 1", "straße"},
	{"да|нет", "Ответ: ДА.", "да"},
	{"да", "когда", ""},
	{"won't fix", "Won’t fix.", "won't fix"},
	{"|yes", "say yes", "yes"},
}

func TestMatch(t *testing.T) {
	for _, c := range matchCases {
		keys := strings.Split(c.keys, "|")
		m, err := NewMatcher(keys)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if i := m.Match(c.text); i >= 0 {
			got = keys[i]
		}
		expect(t, c.text, got, nil, c.want)
	}
}

func TestKeysMustDiffer(t *testing.T) {
	_, err := NewMatcher([]string{"Not  Now", " not now"})
	expect(t, "keys", "", err, `error: the keys "Not  Now" and " not now" differ only`)
}

func TestExactMatchAllocatesNothing(t *testing.T) {
	m, _ := NewMatcher([]string{"low", "High"})
	if n := testing.AllocsPerRun(100, func() { m.Match(" High\n") }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzMatcher(f *testing.F) {
	for _, c := range matchCases {
		f.Add(c.keys, c.text)
	}
	f.Fuzz(func(t *testing.T, joined, text string) {
		keys := strings.Split(joined, "|")
		m, err := NewMatcher(keys)
		if err != nil {
			return
		}
		for i, key := range keys {
			if got := m.Match(" " + key + "\n"); got != i {
				t.Fatalf("key %d matches as %d", i, got)
			}
		}
		if i := m.Match(text); i >= 0 && !strings.Contains(normalise(text), normalise(keys[i])) {
			t.Fatalf("matched %q, which is not in the text", keys[i])
		}
	})
}
