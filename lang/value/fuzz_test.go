package value

import (
	"encoding/json"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"go.starlark.net/starlark"
	"pgregory.net/rapid"
)

// FuzzStoredData checks that data of every type comes back from the store as it went in.
func FuzzStoredData(f *testing.F) {
	for _, seed := range []string{"\x00", "\x01\x7f", "every type"} {
		f.Add([]byte(strings.Repeat(seed, 2000)))
	}
	secrets := sampleSecrets()
	f.Fuzz(rapid.MakeFuzz(func(t *rapid.T) {
		anyBytes := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
		v := drawData(t, rapid.OneOf(leaky(), anyBytes), rapid.IntRange(0, 3).Draw(t, "depth"), false)
		data, err := Encode(nil, v, secrets)
		if err != nil {
			t.Fatal(err)
		}
		if back, err := Decode(data, lookupSecret); err != nil || back.String() != v.String() {
			t.Fatalf("%v came back as %v, %v", v, back, err)
		}
	}))
}

// FuzzJSONValues compares what is read and written with what encoding/json reads.
func FuzzJSONValues(f *testing.F) {
	f.Add(`{"a": [1, -0, 2.50, 1e-7, 1E21, 12345678901234567890], "\u00e9\ud83d\ude00\ud800": "\b\/\u0000", "": [null, true, {}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var want, written any
		v, err := ParseJSON(text)
		if err != nil || json.Unmarshal([]byte(text), &want) != nil {
			return
		}
		encoded, err := AppendJSON(nil, v)
		if err != nil || json.Unmarshal(encoded, &written) != nil || !reflect.DeepEqual(written, want) {
			t.Errorf("%s was written as %s, %v", text, encoded, err)
		}
	})
}

// FuzzGoNumbers checks that a number reaches a Go integer exactly, or not at all.
func FuzzGoNumbers(f *testing.F) {
	for _, seed := range []string{"0", "-1", "128", "255", "2.5", "3.0", "1e19", "9223372036854775808", "9223372036854775808.0", "18446744073709551616"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want := new(big.Rat)
		v, _ := ParseJSON(text)
		switch v := v.(type) {
		case starlark.Int:
			want.SetInt(v.BigInt())
		case starlark.Float:
			want.SetFloat64(float64(v))
		default:
			return
		}
		for _, zero := range []any{int8(0), uint8(0), int32(0), uint32(0), int64(0), uint64(0)} {
			target := reflect.New(reflect.TypeOf(zero))
			fits := json.Unmarshal([]byte(want.RatString()), reflect.New(reflect.TypeOf(zero)).Interface()) == nil
			err := Into(v, target.Elem())
			got, _ := json.Marshal(target.Interface())
			if _, isInt := v.(starlark.Int); err == nil && string(got) != want.RatString() || err != nil && fits && isInt {
				t.Errorf("%s as %T: got %s, %v", text, zero, got, err)
			}
		}
	})
}

// FuzzGoStructs compares conversion to and from a struct with encoding/json's.
func FuzzGoStructs(f *testing.F) {
	type record struct {
		line
		Name  string           `json:"name,omitempty"`
		Score *float64         `json:"score"`
		Tags  []string         `json:"tags,omitempty"`
		Seen  map[string]int16 `json:"seen,omitempty"`
		Pair  [2]bool          `json:"pair"`
		Parts []*record        `json:"parts,omitempty"`
	}
	f.Add(`{"Count": 2, "name": "é", "score": 0.1, "tags": ["a"], "seen": {"b": -3}, "pair": [true, false], "parts": [null, {"score": 7}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var got, want, back record
		v, err := ParseJSON(text)
		if err != nil || Into(v, reflect.ValueOf(&got).Elem()) != nil || json.Unmarshal([]byte(text), &want) != nil {
			return
		}
		converted, err := FromGo(got)
		if err != nil || json.Unmarshal([]byte(Text(converted)), &back) != nil {
			t.Fatalf("%s came back as %v, %v", text, converted, err)
		}
		spell := func(r record) string {
			text, _ := json.Marshal(r)
			return strings.ReplaceAll(string(text), `"score":-0,`, `"score":0,`) // -0 is an int
		}
		if spell(got) != spell(want) || spell(back) != spell(want) {
			t.Errorf("%s became %s and then %s, want %s", text, spell(got), spell(back), spell(want))
		}
	})
}
