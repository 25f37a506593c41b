package value

import (
	"errors"
	"testing"

	"go.starlark.net/starlark"
)

func TestSeal(t *testing.T) {
	for _, c := range [][2]string{
		{`[None, 1.5, b"", noon, pause, token, range(3), (set([1]), struct(a = {}))]`, "ok"},
		{"nest(1000)", "ok"},
		{"nest(1001)", "error: deeper than 1000"},
		{"nest(1001, lambda v: (v,))", "error: deeper than 1000"},
		{"nest(200000, lambda v: struct(a = v))", "error: deeper than 1000"},
		{"(lambda v: [v, nest(500, lambda inner: [inner or v])])(nest(600))", "error: deeper than 1000"},
		{"cycle()", "error: cyclic"},
		{`cycle(lambda v: {"a": (struct(b = v),)})`, "error: cyclic"},
		{"doubled(10)", "ok"},
		{"doubled(200)", "error: value size limit"},
		{`"x" * 2000000`, "error: value size limit"},
		{"range(1 << 30)", "error: value size limit"},
		{"[closure()]", "error: a function is not data"},
		{"{len: 1}", "error: is not data"},
	} {
		for _, seal := range []func(*Sealer, starlark.Value) (starlark.Value, error){(*Sealer).Seal, (*Sealer).SealCopy} {
			_, err := seal(&Sealer{MaxSize: 1 << 20}, eval(t, c[0]))
			expect(t, c[0], "ok", err, c[1])
		}
	}
}

func TestSealRemembersDepthAndSize(t *testing.T) {
	sealer := Sealer{MaxSize: 30_000}
	v, err := sealer.Seal(eval(t, "nest(999)"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = sealer.Seal(starlark.Tuple{v})
	expect(t, "1000 levels", "ok", err, "ok")
	_, err = sealer.Seal(starlark.Tuple{starlark.Tuple{v}})
	expect(t, "1001 levels", "ok", err, "error: deeper than 1000")
	if _, err = sealer.Seal(starlark.Tuple{v, v}); !errors.Is(err, ErrLimit) {
		t.Errorf("twice the size: got %v", err)
	}
}

func TestSealCopyLeavesTheOriginalMutable(t *testing.T) {
	original := eval(t, "(struct(a = [1]),)")
	sealed, err := new(Sealer).SealCopy(original)
	if err != nil {
		t.Fatal(err)
	}
	list := func(v starlark.Value) *starlark.List {
		return v.(starlark.Tuple)[0].(*Struct).fields[0].Value.(*starlark.List)
	}
	if list(original).Append(starlark.None) != nil || list(sealed).Append(starlark.None) == nil {
		t.Error("want the original mutable and the copy frozen")
	}
	expect(t, "copy", sealed.String(), nil, "(struct(a = [1]),)")
}

func TestFreezeReachesThroughAClosureThatHoldsItself(t *testing.T) {
	for _, holder := range []string{"f", "[f]", `{"k": f}`, "{f: 1}", "set([f])", "struct(a = (f,))", "[f].append", "nest(200000, lambda v: [v or f])"} {
		pair := eval(t, "(lambda f: ("+holder+", f()))(closure())").(starlark.Tuple)
		Freeze(pair[0])
		held := pair[1].(starlark.Tuple)
		if held[1].(*starlark.List).Append(starlark.None) == nil || held[2].(*starlark.Dict).SetKey(starlark.None, starlark.None) == nil {
			t.Errorf("%s: the closure's state is still mutable", holder)
		}
	}
}

func TestFreezeVisitsSharedPartsOnce(t *testing.T) {
	for _, src := range []string{"[doubled(200)]", "[nest(200, lambda v: (v, v))]", "[nest(200, lambda v: struct(a = v, b = v))]", "cycle()"} {
		v := eval(t, src)
		if Freeze(v); v.(*starlark.List).Clear() == nil {
			t.Errorf("%s is still mutable", src)
		}
	}
}
