package isolate

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/trace"
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A Guest is a child's stand-ins for what the host has granted. Each field is
// nil where the host has nothing.
//
// A top level takes effect once. The first child tapes all that it learns of the
// world, and later ones replay that in silence.
type Guest struct {
	Script     Script
	Functions  starlark.StringDict
	Files      *effect.Files
	Model      model.Model
	Spans      trace.TracerProvider
	ReadModule func(name string, limit int) ([]byte, error)

	conn     *conn
	granted  grants
	transfer int
	tape     *effect.Tape
	taped    int // about the bytes of its readings
	unique   string
	runtime  *builtins.Runtime
}

func newGuest(c *conn, l *loading) (g *Guest, err error) {
	defer engine.CatchCodecError(&err)
	g = &Guest{Script: l.Script, Functions: starlark.StringDict{}, conn: c, granted: l.Grants, transfer: l.Transfer, tape: &effect.Tape{}}
	g.tape.Fits = g.fits
	for _, name := range g.granted.Functions {
		g.Functions[name] = &function{g, name}
	}
	switch {
	case g.granted.FilesFS:
		g.Files = effect.FSFiles(hostFS{c})
	case g.granted.FilesRoot != "":
		g.Files = effect.DirFiles(g.granted.FilesRoot, g.granted.FilesWritable)
	case g.granted.Files:
		g.Files = effect.AllFiles()
	}
	if l.Script.Mock {
		g.Model = model.Mock{}
	} else if g.granted.Model {
		g.Model = hostModel{g}
	}
	if g.granted.Trace {
		g.Spans = spanProvider{tracer: &tracer{conn: c}}
	}
	if l.Bundle != nil {
		bundle := new(engine.Codec).UnpackBundle(l.Bundle)
		g.tape, g.ReadModule = &effect.Tape{Readings: bundle.Readings, Replay: true}, effect.Pinned(bundle.Sources)
	} else if g.granted.Modules {
		g.ReadModule = func(name string, _ int) ([]byte, error) { return readModule.call(context.Background(), c, name) }
	}
	return g, nil
}

// Furnish gives a runtime in which nothing has run the rest of the grants.
func (g *Guest) Furnish(runtime *builtins.Runtime) {
	w := runtime.World
	g.runtime, w.Tape = runtime, g.tape
	for _, secret := range g.granted.Secrets {
		w.Secrets.Add(secret[0], secret[1])
	}
	if g.granted.Print {
		w.Print = func(text string) { g.say("", text) }
	}
	if g.granted.Log {
		w.Log = g.say
	}
	if g.granted.Env {
		w.LookupEnv = func(name string) (string, bool) {
			v, _ := lookUpEnv.call(context.Background(), g.conn, name)
			return v.Text, v.Set
		}
	}
	if g.granted.HTTP {
		w.HTTP = hostNetwork{g}
	}
	if _, offline := w.Model.(model.Offline); g.granted.Offline && !offline {
		w.Model = model.Offline{Model: w.Model}
	}
}

func (g *Guest) replaying() bool {
	tape := g.runtime.World.Tape
	return tape != nil && tape.Replay
}

func (g *Guest) say(level, text string) {
	if !g.replaying() {
		sayLine.notify(g.conn, line{level, text})
	}
}

// becomeUnique gives up on the top level's being replayed.
func (g *Guest) becomeUnique(why string) {
	g.unique, g.runtime.World.Tape, g.tape.Readings = why, nil, nil
}

const (
	// expansion allows for a bundle's being kept as text, and for the message that brings it.
	expansion   = 3
	readTooMuch = "the top level read more than its host may hold"
)

// fits gives up on the tape once it is too long to hand over, so that a top
// level can stream any amount.
func (g *Guest) fits(reading starlark.Value) bool {
	const readingSize = 512
	if g.taped += readingSize; g.unique == "" && reading != nil {
		g.taped += len(value.Text(reading))
	}
	if g.taped > g.transfer/expansion {
		g.unique, g.tape.Readings = readTooMuch, nil
	}
	return g.unique == ""
}

// loaded ends the top level.
func (g *Guest) loaded() loaded {
	l := loaded{Usable: true}
	for i, limit := range g.runtime.RateLimits() {
		l.Rates = append(l.Rates, rate{limit.Count, limit.Per})
		if g.unique == "" {
			limit.Shared = func(ctx context.Context) (func(), error) {
				ticket, err := awaitRate.call(ctx, g.conn, i)
				return func() { releaseRate.notify(g.conn, ticket) }, err
			}
		}
	}
	if g.unique == "" && !g.tape.Replay {
		var err error
		if l.Bundle, err = g.packBundle(); err != nil {
			g.unique = readTooMuch
		}
	}
	l.Unique, g.runtime.World.Tape, g.tape = g.unique, nil, nil
	return l
}

func (g *Guest) packBundle() (_ engine.Packed, err error) {
	defer engine.CatchCodecError(&err)
	codec := &engine.Codec{Spend: (&budget{most: g.transfer / expansion}).lease().spend}
	bundle, cost := &engine.Bundle{Readings: g.tape.Readings}, 0
	for _, source := range g.runtime.Instance.Sources() {
		bundle.Sources, cost = append(bundle.Sources, engine.Source{Name: source.Name, Text: source.Text}), cost+len(source.Text)
	}
	if err := codec.Spend(cost); err != nil {
		return nil, err
	}
	return codec.PackBundle(bundle), nil
}

// taped makes a request that has an effect, through the tape while there is one.
func taped[In, Out any](ctx context.Context, g *Guest, what string, m method[In, Out], in In) (out Out, err error) {
	tape := g.runtime.World.Tape
	if tape == nil {
		return m.call(ctx, g.conn, in)
	}
	kept, err := tape.Take(what, func() (_ starlark.Value, err error) {
		var encoded bytes.Buffer
		if out, err = m.call(ctx, g.conn, in); err == nil {
			err = gob.NewEncoder(&encoded).Encode(&out)
		}
		return starlark.Bytes(encoded.Bytes()), err
	})
	if err == nil && tape.Replay {
		err = gob.NewDecoder(bytes.NewBufferString(string(kept.(starlark.Bytes)))).Decode(&out)
	}
	return out, err
}

type hostNetwork struct{ *Guest }

func (n hostNetwork) Do(ctx context.Context, r outbound.Request) (*outbound.Response, error) {
	reply, err := taped(ctx, n.Guest, "http", makeRequest, r)
	return &reply, err
}

type hostModel struct{ guest *Guest }

func (m hostModel) Complete(ctx context.Context, r *model.Request) (model.Reply, error) {
	reply, err := taped(ctx, m.guest, "a model", askModel, r.Pack())
	return reply.Unpack(), err
}

// A function stands in for a [builtins.GoFunc].
type function struct {
	guest *Guest
	name  string
}

func (f *function) Name() string          { return f.name }
func (f *function) String() string        { return "<built-in function " + f.name + ">" }
func (f *function) Type() string          { return "builtin_function_or_method" }
func (f *function) Freeze()               {}
func (f *function) Truth() starlark.Bool  { return true }
func (f *function) Hash() (uint32, error) { return 0, errors.New("unhashable type: " + f.Type()) }

func (f *function) AsTool() (model.Tool, error) {
	return describeTool.call(context.Background(), f.guest.conn, f.name)
}

// modelArguments are those that a model gave, which only the host can put in order.
type modelArguments struct{ *starlark.Dict }

func (f *function) Positional(arguments *starlark.Dict) starlark.Tuple {
	return starlark.Tuple{modelArguments{arguments}}
}

func (f *function) CallInternal(thread *starlark.Thread, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	t := script.ThreadOf(thread)
	arguments, err := encodeArguments(args, kwargs)
	if err != nil {
		return nil, fmt.Errorf("%s: an isolated script can pass only data: %w", f.name, err)
	}
	if err := effect.Of(t).Begin(effect.Write, f.name); err != nil {
		return nil, err
	}
	call := functionCall{Name: f.name, Arguments: arguments, Caller: builtins.CallerOf(t)}
	var result []byte
	t.Blocking(func() {
		result, err = taped(t.Context(), f.guest, f.name, callFunction, call)
	})
	if err != nil {
		return nil, err
	}
	return value.DecodeWithin(result, nil)
}

func encodeArguments(args starlark.Tuple, kwargs []starlark.Tuple) ([]byte, error) {
	positional := make(starlark.Tuple, len(args))
	for i, arg := range args {
		if whole, ok := arg.(modelArguments); ok {
			return Encode(whole.Dict)
		}
		positional[i] = builtins.AsData(arg)
	}
	named := make([]value.Entry, len(kwargs))
	for i, keyword := range kwargs {
		named[i] = value.Entry{Key: string(keyword[0].(starlark.String)), Value: builtins.AsData(keyword[1])}
	}
	return Encode(starlark.Tuple{positional, value.Dict(named...)})
}
