package builtins

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
)

// An Asker puts the masked question of the approval at path to a person. A nil
// answer leaves the run waiting.
type Asker func(ctx context.Context, path, question string) (*engine.Answer, error)

// approval is the body of a task that waits for a person's yes.
type approval struct{ message *expr.Template }

func approvalFunc() *script.Builtin {
	return script.Func("approval",
		"Returns a step that passes its input through once a person has approved it. At a terminal it asks. "+
			"Otherwise the run ends as `\"waiting\"`, until it is approved or rejected, and resumed.",
		newApproval,
		script.Optional("message", starlark.String("Go on?"), "A template for the question."),
		optional("name", "Names the step in results and paths. The default is `approval`."),
	)
}

func newApproval(t *script.Thread, args *script.Args) (starlark.Value, error) {
	message, err := expr.ParseTemplate(args.String("message"))
	args.Reject("message", err)
	name := cmp.Or(args.String("name"), "approval")
	args.Reject("name", engine.CheckVariableName(name+"_output"))
	if args.Err() != nil {
		return nil, args.Err()
	}
	return newStep(t, args, &engine.Node{Kind: engine.KindTask, Name: name, Task: &engine.Task{Body: approval{message}}})
}

func (a approval) Traits() engine.Traits {
	return engine.Traits{Kind: engine.CodeApproval, Label: a.message.Source(), Refs: a.message.Refs()}
}

// Preview returns the question that c would ask, with no secret masked yet.
func (a approval) Preview(c *engine.Call) (string, error) { return a.message.Render(c) }

func (a approval) run(r *runner, c *engine.Call, outcome *engine.Outcome) error {
	question, err := a.Preview(c)
	if err == nil {
		outcome.Value, err = c.Lookup(engine.VarPrevious)
	}
	if err != nil {
		return fmt.Errorf("approval: %w", err)
	}
	if c.Answer != nil && c.Answer.Question != question {
		c.Answer = nil // It was given to another question.
	}
	if c.Answer == nil && r.launch.Ask != nil {
		masked := r.env.Secrets.Mask(question)
		r.thread.Blocking(func() { c.Answer, err = r.launch.Ask(r.thread.Context(), c.String(), masked) })
		if err != nil {
			c.Answer = nil
			return engine.Fail(engine.Permanent, fmt.Errorf("approval: %w", err))
		}
		if c.Answer != nil {
			c.Answer.Question = question
		}
	}
	answer := c.Answer
	switch {
	case answer == nil:
		return engine.Fail(engine.Pending, errors.New(question))
	case answer.Approved:
		return nil
	default:
		reason := "rejected"
		if answer.By != "" {
			reason += " by " + answer.By
		}
		return engine.Fail(engine.Permanent, errors.New(reason+": "+cmp.Or(answer.Comment, question)))
	}
}
