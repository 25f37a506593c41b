package isolate

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/trace"
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A Host is what the parent has for its children's script.
type Host struct {
	// World holds the grants. Commands are not among those that cross.
	World     *effect.World
	Functions map[string]*builtins.GoFunc
	// ReadModule, unless it is nil, is how load reads.
	ReadModule func(name string, limit int) ([]byte, error)
	// Spans may be nil.
	Spans trace.TracerProvider
}

func (h *Host) grants() grants {
	w := h.World
	g := grants{
		Functions: slices.Collect(maps.Keys(h.Functions)), Print: w.Print != nil, Log: w.Log != nil, Env: w.LookupEnv != nil,
		HTTP: w.HTTP != nil, Model: w.Model != nil, Modules: h.ReadModule != nil, Trace: h.Spans != nil, Files: w.Files != nil,
	}
	if _, g.Offline = w.Model.(model.Offline); g.Files {
		root, fsys, writable := w.Files.Extent()
		g.FilesRoot, g.FilesFS, g.FilesWritable = root, fsys != nil, writable
	}
	for _, name := range w.Secrets.Names() {
		text, _ := w.Secrets.Lookup(name)
		g.Secrets = append(g.Secrets, [2]string{name, text})
	}
	return g
}

// serveGrants answers the child's requests for what the script was granted, and no others.
func (j *job) serveGrants() {
	s, w, granted := &j.side, j.host.World, &j.loading.Grants
	sayLine.serveInOrder(s, func(_ *request, l line) (none, error) {
		if l.Level == "" {
			w.Printed(l.Text)
		} else {
			w.Logged(l.Level, l.Text)
		}
		return none{}, nil
	})
	callFunction.serve(s, j.callFunction)
	describeTool.serve(s, func(_ *request, name string) (model.Tool, error) { return j.host.Functions[name].AsTool() })
	awaitRate.serve(s, j.awaitRate)
	releaseRate.serveInOrder(s, j.releaseRate)
	if granted.Env {
		lookUpEnv.serve(s, func(_ *request, name string) (v variable, _ error) {
			v.Text, v.Set = w.LookupEnv(name)
			return v, nil
		})
	}
	if granted.HTTP {
		makeRequest.serve(s, func(r *request, sent outbound.Request) (outbound.Response, error) {
			sent.Trusted = false
			reply, err := w.HTTP.Do(outbound.Metered(r.ctx, r.spend), sent)
			if err != nil {
				return outbound.Response{}, err
			}
			return *reply, nil
		})
	}
	if granted.Model {
		askModel.serve(s, j.askModel)
	}
	if granted.Modules {
		readModule.serve(s, func(_ *request, name string) ([]byte, error) {
			return j.host.ReadModule(name, j.loading.Script.Limits.OrDefaults().SourceSize)
		})
	}
	if granted.FilesFS {
		_, fsys, _ := w.Files.Extent()
		openFile.serve(s, func(r *request, wanted fileRequest) (file, error) { return wanted.read(fsys, r.lease) })
	}
	if granted.Trace {
		changeSpan.serveInOrder(s, j.changeSpan)
	}
}

func (j *job) callFunction(r *request, c functionCall) ([]byte, error) {
	f := j.host.Functions[c.Name]
	arguments, err := value.DecodeWithin(c.Arguments, r.spend)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Name, err)
	}
	var args starlark.Tuple
	var kwargs []starlark.Tuple
	switch arguments := arguments.(type) {
	case *starlark.Dict:
		args = f.Positional(arguments)
	case starlark.Tuple:
		args, kwargs = arguments[0].(starlark.Tuple), arguments[1].(*starlark.Dict).Items()
	}
	result, err := f.Invoke(c.Caller.Into(r.ctx), args, kwargs)
	if err != nil {
		return nil, err
	}
	encoded, err := Encode(result)
	if err != nil {
		return nil, fmt.Errorf("what %s returned cannot reach an isolated script: %w", c.Name, err)
	}
	return encoded, nil
}

func (j *job) askModel(r *request, packed model.PackedRequest) (model.PackedReply, error) {
	const parsedSize = 200 // of each byte of a schema
	if err := r.spend(parsedSize * len(packed.Schema)); err != nil {
		return model.PackedReply{}, err
	}
	sent, err := packed.Unpack()
	if err != nil {
		return model.PackedReply{}, err
	}
	reply, err := j.host.World.Model.Complete(outbound.Metered(r.ctx, r.spend), sent)
	usage := reply.Usage
	usage.TotalTokens = model.TotalTokens(usage)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.usage.Add(usage)
	return reply.Pack(), err
}

// awaitRate holds a rate limit over all the program's children.
func (j *job) awaitRate(r *request, index int) (ticket int, _ error) {
	done, err := j.rates[index].Wait(r.ctx, j.host.World.Clock)
	if err != nil {
		return 0, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ticket++
	j.tickets[j.ticket] = done
	return j.ticket, nil
}

func (j *job) releaseRate(_ *request, ticket int) (none, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	done := j.tickets[ticket]
	if done == nil {
		return none{}, errors.New("a ticket that was not given")
	}
	done()
	delete(j.tickets, ticket)
	return none{}, nil
}
