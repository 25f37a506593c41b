package builtins

import (
	"context"
	"fmt"
	"strings"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/agent"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/diag"
)

// callName tells a call at the place of c from the others of its run, but not from its own later attempts.
func callName(c *engine.Call, role engine.Role, index int) string {
	return fmt.Sprint(c.String(), " ", role, " ", index)
}

// memoryOfCall returns the current call's memory, with what its earlier attempts have left.
func (r *runner) memoryOfCall() *agent.Memory {
	if r.memory == nil {
		r.memory = r.launch.Agents.TakeMemory(func() string { return callName(r.call, r.call.Role, r.call.Index) })
		if r.call.Witness != nil {
			r.memory.Add(r.call.Witness.Earlier())
		}
	}
	return r.memory
}

// settleReplies decides, at the end of a call, what becomes of the replies that
// it got or has judged: they go into the cache, wait for the next attempt, or are dropped.
func (r *runner) settleReplies(ctx context.Context, c *engine.Call) {
	memory := r.memory
	r.memory = nil
	cache := r.launch.Cache
	failure := r.outcome.Failure
	if c.Role == engine.RoleGuardrail && (failure != nil || c.Index == len(c.Step.Task.Guardrails)-1) {
		held := cache.Release(c.String())
		if failure == nil {
			cache.Keep(r.env, held)
		} else {
			r.launch.Agents.LeaveMemory(callName(c, engine.RoleBody, 0), held, false)
		}
	}
	switch {
	case memory == nil:
	case failure != nil:
		failure.Reply = memory.LastReply
		r.launch.Agents.LeaveMemory(callName(c, c.Role, c.Index), memory, failure.IsStop() || ctx.Err() != nil)
	case c.Role == engine.RoleBody && len(c.Step.Task.Guardrails) > 0:
		cache.Hold(c.String(), memory)
	default:
		cache.Keep(r.env, memory)
	}
}

// CheckPrices returns an error if the run has a budget of money, and one of its
// tasks names a model whose price is not known. A name with a placeholder, and an
// agent that a function asks, are checked at their first request.
func (l *Launch) CheckPrices(ctx context.Context) error {
	world := l.runtime.World
	if _, offline := world.Model.(model.Offline); offline || world.Model == nil || !l.Budget.BoundsCost() {
		return nil
	}
	for _, step := range l.Plan.Steps {
		asked := agentAskedAt(step)
		if asked == nil || asked.Price != nil || l.mockOf(step) != nil {
			continue
		}
		names := modelsAt(step, asked.Models)
		if len(names) == 0 {
			names = []string{""}
		}
		for _, name := range names {
			if strings.Contains(name, "{{") {
				continue
			}
			target, err := world.Target(ctx, &model.Request{Model: name, BaseURL: asked.BaseURL})
			if err != nil {
				return err
			}
			if !target.Priced {
				return l.runtime.Annotate(diag.List{diag.Errorf(step.Pos, "%w", agent.NoPrice(target))})
			}
		}
	}
	return nil
}

// agentAskedAt returns the agent that answers or judges for a step, or nil.
func agentAskedAt(step *engine.Step) *agentValue {
	if step.Kind != engine.KindTask {
		return nil
	}
	if check, ok := step.Task.Body.(managerCheck); ok {
		return check.manager
	}
	for _, code := range append([]engine.Code{step.Task.Body}, step.Task.Guardrails...) {
		if code.Traits().Kind == engine.CodeAgent {
			return agentOf(step)
		}
	}
	return nil
}
