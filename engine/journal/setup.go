package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// A Step is one place in a run's graph. Secrets are masked in it.
type Step struct {
	// Parent is the index of the step that holds this one, or -1 for the workflow.
	Parent int `json:"parent"`
	// Branch says which of the parent's lists holds it: a parallel's branch, a
	// team's member, a route's key (the default is last), then or else, or a
	// workflow's steps or cleanup.
	Branch int `json:"branch,omitempty"`
	// Kind is "task", "loop", "parallel", "route", "when", "repeat", "team" or "workflow".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Place is the path without indexes, such as "regions/scan".
	Place string `json:"place"`
	// Code is the kind of a task's body or a pattern's subject, such as
	// "command", and Label is its name or its source.
	Code       string   `json:"code,omitempty"`
	Label      string   `json:"label,omitempty"`
	Keys       []string `json:"keys,omitempty"`  // a route's
	Needs      []int    `json:"needs,omitempty"` // a task's context, as indexes
	Concurrent bool     `json:"concurrent,omitempty"`
	Cleanup    bool     `json:"cleanup,omitempty"`
	Pos        diag.Pos `json:"pos,omitzero"`
}

func graphOf(plan *engine.Plan, secrets *value.Secrets) []Step {
	graph := make([]Step, len(plan.Steps))
	graph[0].Parent = -1
	for i, from := range plan.Steps {
		step, code := &graph[i], from.Subject
		step.Kind, step.Name, step.Place = from.Kind.String(), secrets.Mask(from.Name), from.Place()
		step.Concurrent, step.Cleanup, step.Pos = from.Fork != nil && from.Fork.Concurrent, from.Cleanup, from.Pos
		if from.Kind == engine.KindTask {
			code = from.Task.Body
		}
		if code != nil {
			traits := code.Traits()
			step.Code, step.Label = string(traits.Kind), secrets.Mask(traits.Label)
		}
		if from.Kind == engine.KindRoute {
			for _, key := range from.Route.Keys {
				step.Keys = append(step.Keys, secrets.Mask(key))
			}
		}
		for _, needed := range from.Dependencies() {
			step.Needs = append(step.Needs, needed.ID)
		}
		for branch, children := range from.Branches {
			for _, child := range children {
				graph[child.ID].Parent, graph[child.ID].Branch = i, branch
			}
		}
	}
	return graph
}

// A storedSetup is a row of the table setups.
type storedSetup struct {
	flow             string
	variables, notes []byte // dicts
	// constants is what the top level computed, and might compute differently on
	// a resume: a dict of the defaults, and one of each [engine.Step.Constant] by place.
	constants      []byte
	sources, graph string
}

type storedSource struct {
	Name   string `json:"name"`
	Digest string `json:"sha256"`
}

func storeSetup(setup *engine.Setup) (stored storedSetup, err error) {
	encode := func(v starlark.Value) []byte {
		encoded, failed := value.Encode(nil, v, setup.Secrets.Known)
		err = errors.Join(err, failed)
		return encoded
	}
	marshal := func(v any) string {
		encoded, failed := json.Marshal(v)
		err = errors.Join(err, failed)
		return string(encoded)
	}
	var notes, defaults, constants []value.Entry
	for _, key := range slices.Sorted(maps.Keys(setup.Notes)) {
		notes = append(notes, value.Entry{Key: key, Value: starlark.String(setup.Notes[key])})
	}
	for _, param := range setup.Plan.Root.Workflow.Params {
		if param.Default != nil {
			defaults = append(defaults, value.Entry{Key: param.Name, Value: param.Default})
		}
	}
	for _, step := range setup.Plan.Steps {
		constant := step.Constant()
		if _, isStream := constant.(engine.Stream); constant != nil && !isStream {
			constants = append(constants, value.Entry{Key: step.Place(), Value: constant})
		}
	}
	stored = storedSetup{
		flow: setup.Flow, variables: encode(value.Dict(setup.Options.Variables...)), notes: encode(value.Dict(notes...)),
		constants: encode(starlark.Tuple{value.Dict(defaults...), value.Dict(constants...)}),
		sources:   marshal(sourcesOf(setup)), graph: marshal(graphOf(setup.Plan, setup.Secrets.Known)),
	}
	return stored, err
}

func sourcesOf(setup *engine.Setup) []storedSource {
	sources := make([]storedSource, len(setup.Sources))
	for i, source := range setup.Sources {
		sum := sha256.Sum256(source.Text)
		sources[i] = storedSource{source.Name, hex.EncodeToString(sum[:])}
	}
	return sources
}

func loadSetup(t *session, run int64) (s storedSetup) {
	if !t.each(into(&s.flow, &s.variables, &s.notes, &s.constants, &s.sources, &s.graph),
		"SELECT flow, variables, notes, constants, sources, graph FROM setups WHERE run = ?", run) && t.err == nil {
		t.err = fmt.Errorf("%w: the run's setup is missing", ErrDamaged)
	}
	return s
}

func unmarshal(text string, target any) error {
	if err := json.Unmarshal([]byte(text), target); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}

func decodeEntries(encoded []byte, reveal func(string) (string, bool)) ([]value.Entry, error) {
	dict, err := value.Decode(encoded, reveal)
	if err != nil {
		return nil, err
	}
	return asEntries(dict)
}

// restore gives the run the constants that it began with.
func (s *storedSetup) restore(setup *engine.Setup) error {
	both, err := value.Decode(s.constants, revealer(setup.Secrets))
	if err != nil {
		return err
	}
	var defaults, constants *starlark.Dict
	if !unpack(both, &defaults, &constants) {
		return errMalformed()
	}
	options := setup.Options
	entries, _ := asEntries(defaults)
	options.Variables = append(entries, options.Variables...) // the later one wins
	options.Constants = map[*engine.Step]starlark.Value{}
	for _, step := range setup.Plan.Steps {
		if recorded, found, _ := constants.Get(starlark.String(step.Place())); found && step.Constant() != nil {
			options.Constants[step] = recorded
		}
	}
	return nil
}

func (s *Store) setupOf(id string) (run Run, stored storedSetup, err error) {
	if run, err = s.Get(id); err == nil {
		err = s.read(func(t *session) { stored = loadSetup(t, run.number) })
	}
	return run, stored, err
}

// Recall implements [engine.Store].
func (s *Store) Recall(id string, secrets engine.SecretSource) (*engine.Request, error) {
	run, stored, err := s.setupOf(id)
	if err != nil {
		return nil, err
	}
	if err := run.CheckResumable(); err != nil {
		return nil, err
	}
	variables, err := decodeEntries(stored.variables, revealer(secrets))
	if err != nil {
		return nil, cannotResume(run.ID, err)
	}
	return &engine.Request{RunID: run.ID, Flow: stored.flow, Variables: variables}, nil
}

// Notes returns what the host noted when the run began. lookupEnv gives back
// the text of any secret in them.
func (s *Store) Notes(id string, lookupEnv func(name string) (string, bool)) (map[string]string, error) {
	_, stored, err := s.setupOf(id)
	if err != nil {
		return nil, err
	}
	entries, err := decodeEntries(stored.notes, lookupEnv)
	notes := make(map[string]string, len(entries))
	for _, entry := range entries {
		notes[entry.Key] = value.Text(entry.Value)
	}
	return notes, err
}
