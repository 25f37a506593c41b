package value

import (
	"bytes"
	"encoding/hex"
	"errors"
	"net/url"
	"testing"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"pgregory.net/rapid"
)

const everyType = `[None, True, -3, -(1 << 70), -0.0, "a cabbage", b"\xff", noon, pause, token, range(1, 9, 2), (set([1]), struct(a = ())), [{"k": i} for i in range(3)]]`

func lookupSecret(name string) (string, bool) {
	text, ok := secretTexts[name]
	return text, ok
}

func TestStoredFormatIsStable(t *testing.T) {
	data, err := Encode(nil, eval(t, everyType), sampleSecrets())
	expect(t, everyType, hex.EncodeToString(data), err, "0c0d00020305040a01400000000000000000050000000000000080060302612001420000000702ff"+
		"08e0b29fd90c8094ebdc03a0380000098090d8c69e050a05544f4b454e0b0212040d020e01030210010602610d00"+
		"0c030f0106026b03000f0111026b03020f0112000304")
}

func TestCodecRoundTrip(t *testing.T) {
	secrets := sampleSecrets()
	rapid.Check(t, func(t *rapid.T) {
		v := drawData(t, rapid.OneOf(leaky(), rapid.String()), 3, false)
		data, err := Encode(nil, v, secrets)
		if err != nil {
			t.Fatal(err)
		}
		if secrets.Mask(string(data)) != string(data) {
			t.Fatalf("a secret is stored in %q", data)
		}
		back, err := Decode(data, lookupSecret)
		if err != nil || back.String() != v.String() {
			t.Fatalf("%v came back as %v, %v", v, back, err)
		}
		if again, _ := Encode(nil, back, secrets); !bytes.Equal(again, data) {
			t.Fatalf("%v is stored differently the second time", v)
		}
		if _, err := Decode(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")], lookupSecret); !errors.Is(err, ErrDamaged) {
			t.Fatalf("cut short: got %v", err)
		}
	})
}

func TestCodecKeepsANamedZone(t *testing.T) {
	oslo, err := time.LoadLocation("Europe/Oslo")
	if err != nil {
		t.Skip(err)
	}
	data, _ := Encode(nil, startime.Time(time.Date(2024, 1, 1, 0, 0, 0, 0, oslo)), nil)
	back, err := Decode(data, nil)
	expect(t, "in summer", time.Time(back.(startime.Time)).AddDate(0, 6, 0).String(), err, "2024-07-01 00:00:00 +0200 CEST")
}

func TestDecodeReadsSecretsAgain(t *testing.T) {
	data, _ := Encode(nil, starlark.String("key="+url.QueryEscape(awkward)+", second line"), sampleSecrets())
	v, err := Decode(data, func(name string) (string, bool) {
		return map[string]string{"AWKWARD": "a&b", "PEM": "\n\nanother line"}[name], true
	})
	expect(t, "rotated", Text(v), err, "key=a%26b, another line")
	_, err = Decode(data, nil)
	expect(t, "unset", "", err, "error: the secret AWKWARD, and that environment variable is not set")
	_, err = Decode(data, func(string) (string, bool) { return "one line", true })
	expect(t, "shorter", "", err, "error: a part of the secret PEM")
}

func TestCodecLimits(t *testing.T) {
	for _, c := range [][2]string{
		{"nest(1000)", "ok"}, {"nest(1000, lambda v: [v or ()])", "ok"}, {"range(1 << 30)", "ok"},
		{"cycle()", "error: cyclic"}, {"doubled(200)", "error: value size limit"}, {`{"f": len}`, `error: at ["f"]: a builtin_function_or_method is not data`},
	} {
		data, err := Encode(nil, eval(t, c[0]), nil)
		if err == nil {
			_, err = Decode(data, nil)
		}
		expect(t, c[0], "ok", err, c[1])
	}
	for _, data := range [][]byte{bytes.Repeat([]byte{tagList, 1}, 1e6), {tagDict, 0xff, 0xff, 0xff, 0xff, 0x07}, {tagSet, 1, tagList, 0}, {tagNone, 0}, {0xff}} {
		if _, err := Decode(data, nil); !errors.Is(err, ErrDamaged) {
			t.Errorf("%.10x: got %v", data, err)
		}
	}
}

func FuzzCodec(f *testing.F) {
	seed, _ := Encode(nil, eval(f, everyType), sampleSecrets())
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := Decode(data, lookupSecret)
		if err != nil {
			return
		}
		again, err := Encode(nil, v, nil)
		if errors.Is(err, ErrLimit) {
			return
		}
		if back, err := Decode(again, nil); err != nil || back.String() != v.String() {
			t.Fatalf("%v came back as %v, %v", v, back, err)
		}
	})
}
