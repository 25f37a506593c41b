package builtins

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// mockFor returns what stands in for a call's code, or nil.
func (l *Launch) mockFor(c *engine.Call) code {
	if inWords(c.Code()) {
		return guardrailMock{l.mocks[c.Step.Name+guardrailSuffix]}
	}
	if c.Role != engine.RoleBody {
		return nil
	}
	body := l.mockOf(c.Step)
	if body == nil {
		return nil
	}
	switch original := c.Code().(type) {
	case *agentCall:
		return agentMock{answerMock{body, original.schema}, original}
	case *command:
		return commandMock{body, original}
	case *wait:
		return waitMock{body, original}
	}
	if c.Step.Task.Gate {
		return verdictMock{body}
	}
	return body
}

// mockOf returns the mock that is named after a task, or else after the task's agent, or nil.
func (l *Launch) mockOf(task *engine.Step) code {
	if body := l.mocks[task.Name]; body != nil || l.mocks == nil {
		return body
	}
	return l.mocks[agentOf(task).Name]
}

// mockedAnswer answers an agent's start(), if the run has a mock of the agent's name.
func (r *runner) mockedAnswer(name string, schema *model.Schema) (answer starlark.Value, mocked bool, err error) {
	if r.call == nil || r.launch.mocks[name] == nil {
		return nil, false, nil
	}
	// A function acts here as it would as a body, whatever called start().
	asBody := *r.call
	asBody.Role = engine.RoleBody
	var outcome engine.Outcome
	err = answerMock{r.launch.mocks[name], schema}.run(r, &asBody, &outcome)
	if r.context != nil {
		r.context.current = r.call
	}
	return outcome.Value, true, err
}

// An agentMock first renders all that the task would send, so that a bad placeholder fails.
type agentMock struct {
	code
	original *agentCall
}

func (m agentMock) run(r *runner, c *engine.Call, outcome *engine.Outcome) error {
	if _, _, _, err := m.original.render(r, c); err != nil {
		return err
	}
	return m.code.run(r, c, outcome)
}

// A commandMock first renders the command, for the same reason.
type commandMock struct {
	code
	original *command
}

func (m commandMock) run(r *runner, c *engine.Call, outcome *engine.Outcome) error {
	if _, err := m.original.Preview(c); err != nil {
		return err
	}
	return m.code.run(r, c, outcome)
}

// guardrailSuffix follows a task's name to name its guardrails in words.
const guardrailSuffix = ".guardrail"

func inWords(guardrail engine.Code) bool {
	_, ok := guardrail.(requirement)
	return ok
}

// A guardrailMock holds a guardrail function, or True to accept, or else the
// feedback. It holds nil if the guardrail is left to the model.
type guardrailMock struct{ code }

func (m guardrailMock) run(r *runner, c *engine.Call, outcome *engine.Outcome) error {
	if m.code == nil && r.env.Mode == effect.Testing {
		const unmocked = "a model judges the guardrail of %s, and is not mocked: add %q: True to the mocks"
		return effect.FailTest(fmt.Errorf(unmocked, c.Step.Name, c.Step.Name+guardrailSuffix))
	}
	if m.code == nil {
		return c.Code().(code).run(r, c, outcome)
	}
	err := m.code.run(r, c, outcome)
	if err != nil || outcome.Value == nil || outcome.Value == starlark.True {
		return err
	}
	return engine.Fail(engine.Rejected, errors.New(objection(outcome.Value)))
}

// A verdictMock answers for a person or a manager. True accepts and False
// rejects. Anything else is an approval's output, and a manager's objection.
type verdictMock struct{ code }

func (m verdictMock) run(r *runner, c *engine.Call, outcome *engine.Outcome) (err error) {
	if err := m.code.run(r, c, outcome); err != nil {
		return err
	}
	if outcome.Value == starlark.True {
		outcome.Value, err = c.Lookup(engine.VarPrevious)
	} else if outcome.Value == starlark.False || c.Step.Task.Gate {
		err = engine.Fail(engine.Permanent, fmt.Errorf("rejected: %s", objection(outcome.Value)))
	}
	return err
}

func objection(verdict starlark.Value) string {
	if text, ok := verdict.(starlark.String); ok {
		return string(text)
	}
	return fmt.Sprintf("the mock gave %s", value.Repr(verdict))
}

// An answerMock is held to the task's schema, as the model's answer would be.
type answerMock struct {
	code
	schema *model.Schema // or nil
}

func (m answerMock) run(r *runner, c *engine.Call, outcome *engine.Outcome) error {
	if err := m.code.run(r, c, outcome); err != nil || m.schema == nil {
		return err
	}
	answer, err := m.schema.Parse(value.Text(outcome.Value))
	if err == nil {
		outcome.Value, err = r.seal(answer)
	}
	return err
}
