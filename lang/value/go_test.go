package value

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"go.starlark.net/starlark"
)

type audit struct {
	Created time.Time `json:"created,omitzero"`
	ID      string    `json:"id"`
}

type order struct {
	audit
	ID      int8               `json:"id"`
	Lines   []line             `json:"lines,omitempty"`
	Weights map[string]float32 `json:"weights,omitempty"`
	Wait    time.Duration      `json:"wait,omitempty"`
	Total   *big.Int           `json:"total,omitempty"`
	From    netip.Addr         `json:"from,omitzero"`
	Blob    []byte             `json:"blob,omitempty"`
	Extra   any                `json:"extra,omitempty"`
	Next    *order             `json:"next,omitempty"`
	Hidden  string             `json:"-"`
}

type line struct{ Count uint }

func TestFromGo(t *testing.T) {
	loop := &order{}
	loop.Next = loop
	selfMap := map[string]any{}
	selfMap["self"] = selfMap
	var selfPointer any
	selfPointer = &selfPointer
	var deep any
	for range 1001 {
		deep = []any{deep}
	}
	shared := []int{1}
	for i, c := range []struct {
		from any
		want string
	}{
		{[]any{nil, (*int)(nil), []int(nil), map[int]int(nil), uint64(1 << 63), float32(0.1), [1]bool{true}}, "[None, None, [], {}, 9223372036854775808, 0.1, [True]]"},
		{[]any{json.Number("12345678901234567890123"), json.RawMessage(`{"b":1}`), *big.NewInt(3), errors.New("no"), shared, shared}, `[12345678901234567890123, {"b": 1}, 3, "no", [1], [1]]`},
		{map[int]string{10: "a", 9: "b", -1: "c"}, `{-1: "c", 9: "b", 10: "a"}`},
		{order{ID: 1, Lines: []line{{2}}, From: netip.IPv6Loopback(), Blob: []byte("x"), Wait: time.Second, Hidden: "h"}, `{"id": 1, "lines": [{"Count": 2}], "wait": 1s, "from": "::1", "blob": b"x"}`},
		{order{Extra: []any{make(chan int)}}, `error: at ["extra"][0]: a Go chan int cannot`},
		{map[any]int{int8(1): 0, 1: 0}, "error: both become 1"},
		{map[line]int{{1}: 0}, "error: unhashable"},
		{loop, "error: cyclic"},
		{selfMap, "error: cyclic"},
		{selfPointer, "error: cyclic"},
		{deep, "error: deeper than 1000"},
	} {
		v, err := FromGo(c.from)
		expect(t, fmt.Sprint("case ", i), fmt.Sprint(v), err, c.want)
	}
}

func TestToGo(t *testing.T) {
	got := ToGo(eval(t, `[1, 1 << 70, 1.5, None, b"x", pause, token, (set([True]), range(1)), struct(a = {2: "b"}), {1: 0, "1": 1}]`))
	want := []any{
		1, new(big.Int).Lsh(big.NewInt(1), 70), 1.5, nil, []byte("x"), 90 * time.Second, Secret{"TOKEN"}, []any{[]any{true}, []any{0}},
		map[string]any{"a": map[string]any{"2": "b"}}, map[string]any{"1": 0, `"1"`: 1},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
	if v := eval(t, "cycle()"); ToGo(v) != any(v) {
		t.Error("a cycle should come back as it is")
	}
}

func TestInto(t *testing.T) {
	for _, c := range [][2]string{
		{`{"id": 1, "lines": ({"count": 2},), "weights": struct(a = 1), "wait": "2s", "total": 1 << 70, "from": "::1", "blob": "x", "extra": [1], "next": {"id": 2, "next": None}}`,
			`{"id":1,"lines":[{"Count":2}],"weights":{"a":1},"wait":2000000000,"total":1180591620717411303424,"from":"::1","blob":"eA==","extra":[1],"next":{"id":2}}`},
		{"struct(created = noon)", `{"created":"2024-01-02T12:00:00.5+01:00","id":0}`},
		{`{"created": "2024-01-02T00:00:00Z"}`, `{"created":"2024-01-02T00:00:00Z","id":0}`},
		{`{"id": 128}`, `error: at ["id"]: 128 is out of range for int8`},
		{`{"lines": [{}, {"Count": -1}]}`, `error: at ["lines"][1]["Count"]: -1 is out of range for uint`},
		{`{"weights": {"a": 1e99}}`, "error: out of range for float32"},
		{`{"weights": {1: 1}}`, "error: key 1: got int, want string"},
		{`{"next": {"line": []}}`, `error: at ["next"]: unknown field "line" (did you mean "lines"?)`},
		{`{"Hidden": ""}`, "error: unknown field"},
		{`{"id": 1.0}`, "error: got float, want int"},
		{`{"id": None}`, "error: got NoneType, want int"},
		{`{"lines": {}}`, "error: got dict, want list"},
		{`{"from": "nowhere"}`, `error: at ["from"]`},
		{`{"from": token}`, "error: a secret"},
		{`{"extra": cycle()}`, "error: cyclic"},
		{"[]", "error: got list, want dict"},
	} {
		var target order
		err := Into(eval(t, c[0]), reflect.ValueOf(&target).Elem())
		text, _ := json.Marshal(target)
		expect(t, c[0], string(text), err, c[1])
	}
}

func FuzzGoConversion(f *testing.F) {
	f.Add(`{"id": 1, "lines": [{"Count": 2}], "weights": {"a": 0.1}, "total": 99999999999999999999, "next": {"extra": [null]}}`)
	f.Add(`{"created": "2024-01-02T00:00:00Z", "wait": "1s", "from": "::1", "blob": [1]}`)
	f.Fuzz(func(t *testing.T, text string) {
		v, err := ParseJSON(text)
		if err != nil {
			return
		}
		back, err := FromGo(ToGo(v))
		if err != nil {
			t.Fatal(err)
		}
		if same, _ := starlark.EqualDepth(v, back, 2*MaxDepth); !same {
			t.Fatalf("%v came back as %v", v, back)
		}
		var first, second order
		if Into(v, reflect.ValueOf(&first).Elem()) != nil {
			return
		}
		once, err := FromGo(first)
		if err == nil {
			err = Into(once, reflect.ValueOf(&second).Elem())
		}
		if twice, _ := FromGo(second); err != nil || once.String() != twice.String() {
			t.Fatalf("%v came back as %v, %v", once, twice, err)
		}
	})
}
