package isolate

import (
	"bytes"
	"context"
	"encoding/gob"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/run"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/internal/transport"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A guest is a child's stand-ins for what the host has granted.
//
// A top level takes effect once. The first child tapes all that it learns of the
// world, and later ones replay that in silence.
type guest struct {
	conn     *conn
	granted  grants
	transfer int

	tape      *effect.Tape // nil once the top level has ended, or cannot be replayed
	tapedSize int          // roughly the bytes of its readings
	unique    string       // why the top level cannot be replayed, or ""

	mu     sync.Mutex
	shared map[secret]bool // those that the parent knows
}

func newGuest(c *conn, l *loading) *guest {
	return &guest{conn: c, granted: l.Grants, transfer: l.Transfer, shared: map[secret]bool{}}
}

// settings returns the host's, with stand-ins. They serve for any number of instances.
func (g *guest) settings(l *loading) *run.Settings {
	s := &run.Settings{Limits: l.Limits, Inspect: l.Inspect, Functions: starlark.StringDict{}, Equip: g.equip}
	for _, name := range g.granted.Functions {
		s.Functions[name] = &function{g, name}
	}
	switch {
	case g.granted.FilesFS:
		s.Grants.Files = effect.FSFiles(hostFS{g.conn})
	case g.granted.FilesRoot != "":
		s.Grants.Files = effect.DirFiles(g.granted.FilesRoot, g.granted.FilesWritable)
	case g.granted.Files:
		s.Grants.Files = effect.AllFiles()
	}
	if g.granted.Print {
		s.Grants.Print = func(text string) { g.say("", text) }
	}
	if g.granted.Log {
		s.Grants.Log = g.say
	}
	if g.granted.HTTP {
		s.Grants.HTTP = hostNetwork{g}
		s.AllowMCP()
	}
	return s
}

// equip adds the environment and the model to a new world. The parent has already
// looked up the providers' keys, which the child would do if these were among its settings.
func (g *guest) equip(w *effect.World) {
	for _, s := range g.granted.Secrets {
		w.Secrets.Add(s.Name, s.Text)
	}
	if g.granted.Env {
		w.LookupEnv = func(name string) (string, bool) {
			v, _ := lookUpEnv.call(context.Background(), g.conn, name)
			return v.Text, v.Set
		}
	}
	if g.granted.Mock {
		w.Model = model.Mock{}
	} else if g.granted.Model {
		w.Model = hostModel{g, w}
		w.Resolve = func(ctx context.Context, r *model.Request) (model.Target, error) {
			return resolveModel.call(ctx, g.conn, r.Pack())
		}
	}
	if g.granted.Offline {
		w.Model = model.Offline{Model: w.Model}
	}
}

// source returns the script, with a tape to fill in the first child, and to replay in later ones.
func (g *guest) source(l *loading) (_ run.Source, err error) {
	defer transport.CatchCodecError(&err)
	if l.Bundle != nil {
		bundle := new(transport.Codec).UnpackBundle(l.Bundle)
		g.tape = &effect.Tape{Readings: bundle.Readings, Replay: true}
		return run.Source{Name: l.Name, Text: l.Text, ReadModule: effect.Pinned(bundle.Sources), Tape: g.tape}, nil
	}
	g.tape = &effect.Tape{Fits: g.fits}
	source := run.Source{Name: l.Name, Text: l.Text, Tape: g.tape}
	if g.granted.Modules {
		source.ReadModule = func(name string, _ int) ([]byte, error) {
			return readModule.call(context.Background(), g.conn, name)
		}
	}
	return source, nil
}

func (g *guest) say(level, text string) {
	if g.tape == nil || !g.tape.Replay {
		sayLine.notify(g.conn, line{level, text})
	}
}

// shareSecrets tells the parent of the secrets that it must mask in spans.
func (g *guest) shareSecrets(w *effect.World) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range secretsOf(w) {
		if !g.shared[s] {
			g.shared[s] = true
			shareSecret.notify(g.conn, s)
		}
	}
}

// becomeUnique gives up on the top level's being replayed.
func (g *guest) becomeUnique(why string) {
	g.unique = why
	if g.tape != nil {
		g.tape.Readings = nil
		g.tape = nil
	}
}

const (
	// expansion allows for a bundle's being kept as text, and for the message that brings it.
	expansion   = 3
	readTooMuch = "the top level read more than its host may hold"
)

// fits gives up on the tape once it is too long to hand over, so that a top
// level can stream any amount.
func (g *guest) fits(reading starlark.Value) bool {
	const readingSize = 512
	if g.unique != "" {
		return false
	}
	g.tapedSize += readingSize
	if reading != nil {
		g.tapedSize += len(value.Text(reading))
	}
	if g.tapedSize > g.transfer/expansion {
		g.becomeUnique(readTooMuch)
	}
	return g.unique == ""
}

// loaded ends the top level, and returns what later children need of it.
func (g *guest) loaded(in *run.Instance) loaded {
	l := loaded{Usable: true}
	for i, limit := range in.Runtime.RateLimits() {
		l.Rates = append(l.Rates, rate{limit.Count, limit.Per})
		if g.unique == "" {
			limit.Shared = func(ctx context.Context) (func(), error) {
				ticket, err := awaitRate.call(ctx, g.conn, i)
				return func() { releaseRate.notify(g.conn, ticket) }, err
			}
		}
	}
	if g.unique == "" && !g.tape.Replay {
		bundle, err := g.packBundle(in.Sources())
		if err != nil {
			g.becomeUnique(readTooMuch)
		}
		l.Bundle = bundle
	}
	l.Unique = g.unique
	g.tape = nil
	return l
}

func (g *guest) packBundle(sources []engine.Source) (_ transport.Packed, err error) {
	defer transport.CatchCodecError(&err)
	codec := &transport.Codec{Spend: (&budget{limit: g.transfer / expansion}).lease().spend}
	for _, source := range sources {
		if err := codec.Spend(len(source.Text)); err != nil {
			return nil, err
		}
	}
	return codec.PackBundle(&transport.Bundle{Sources: sources, Readings: g.tape.Readings}), nil
}

// taped makes a request that has an effect, through the tape while there is one.
func taped[In, Out any](ctx context.Context, g *guest, what string, m method[In, Out], in In) (out Out, err error) {
	tape := g.tape
	if tape == nil {
		return m.call(ctx, g.conn, in)
	}
	kept, err := tape.Take(what, func() (_ starlark.Value, err error) {
		var encoded bytes.Buffer
		out, err = m.call(ctx, g.conn, in)
		if err == nil {
			err = gob.NewEncoder(&encoded).Encode(&out)
		}
		return starlark.Bytes(encoded.Bytes()), err
	})
	if err == nil && tape.Replay {
		err = gob.NewDecoder(bytes.NewBufferString(string(kept.(starlark.Bytes)))).Decode(&out)
	}
	return out, err
}

type hostNetwork struct{ guest *guest }

func (n hostNetwork) Do(ctx context.Context, r outbound.Request) (*outbound.Response, error) {
	reply, err := taped(ctx, n.guest, "http", makeRequest, r)
	return &reply, err
}

type hostModel struct {
	guest *guest
	world *effect.World
}

func (m hostModel) Complete(ctx context.Context, r *model.Request) (model.Reply, error) {
	if m.guest.granted.Trace {
		m.guest.shareSecrets(m.world)
	}
	return model.UnpackReply(taped(ctx, m.guest, "a model", askModel, r.Pack()))
}
