package value

import (
	"strings"
	"testing"
	"unicode/utf8"

	"go.starlark.net/starlark"
)

func TestPreviewShowsOnlyWhatIsThere(t *testing.T) {
	var secrets Secrets
	secrets.Add("KEY", "hunter2-hunter2")
	row := Dict(
		Entry{"id", starlark.MakeInt(123456789)},
		Entry{"name", starlark.String("Zoë Müller")},
		Entry{"tags", starlark.Tuple{starlark.Float(2.5), starlark.String("key hunter2-hunter2 here")}},
	)
	encoded, err := Encode(nil, row, &secrets)
	if err != nil {
		t.Fatal(err)
	}
	const whole = `{"id":123456789,"name":"Zoë Müller","tags":[2.5,"key *** here"]}`
	if got := Text(DecodePreview(encoded)); got != whole {
		t.Errorf("the whole gave %s", got)
	}
	for size := range encoded {
		got := Text(DecodePreview(encoded[:size]))
		start, _, isMarked := strings.Cut(got, cutMark)
		if !isMarked || !utf8.ValidString(got) || !strings.HasPrefix(whole, strings.TrimSuffix(start, `"`)) {
			t.Errorf("%d bytes gave %s", size, got)
		}
	}
}
