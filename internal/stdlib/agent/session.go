package agent

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A session makes the requests of one conversation. From the outside in, a request
// goes through ask, which repeats it; askAny, which picks a model; askModel, which
// waits out refusals; and send, which makes it once.
type session struct {
	agent   Agent
	thread  *script.Thread
	env     *effect.Env
	request model.Request
}

// ask returns the reply to the current request. If the conversation has come too
// far to be started again, it repeats the request itself after a passing failure.
func (s *session) ask(underWay bool) (reply model.Reply, err error) {
	s.thread.Blocking(func() {
		reply, err = s.askAny()
		if underWay && isTransient(err) {
			reply, err = s.repeat(err)
		}
	})
	return reply, err
}

func isTransient(err error) bool {
	return err != nil && engine.AsFailure(err).Kind == engine.Transient
}

// repeat stands in for the task's retries, after a request has failed with err.
func (s *session) repeat(err error) (model.Reply, error) {
	policy := s.agent.Policy
	backoff := time.Second
	for range policy.Retries {
		delay := *cmp.Or(policy.RetryDelay, &backoff)
		backoff = min(2*backoff, time.Minute)
		if err := s.sleep(max(delay, engine.AsFailure(err).RetryAfter)); err != nil {
			return model.Reply{}, err
		}
		var reply model.Reply
		reply, err = s.askAny()
		if !isTransient(err) {
			return reply, err
		}
	}
	return model.Reply{}, engine.Fail(engine.Permanent, err) // The retries are spent.
}

// askAny asks the first of the agent's models that works.
func (s *session) askAny() (model.Reply, error) {
	servers, err := s.servers()
	if err != nil {
		return model.Reply{}, err
	}
	var reply model.Reply
	var failures []error
	allFatal := true
	for i, server := range servers {
		reply, err = s.askModel(server)
		isDown := reply.Fault.Fatal() || reply.Fault == model.Unavailable || reply.Fault == model.RateLimited
		if err == nil || !isDown || s.thread.Context().Err() != nil {
			return reply, err
		}
		failures = append(failures, err)
		allFatal = allFatal && reply.Fault.Fatal()
		if i+1 < len(servers) && server.markDown(s.env.Clock.Now()) {
			s.env.Logged("warn", fmt.Sprintf("falling back to %s: %v", servers[i+1].name, err))
		}
	}
	return reply, s.giveUp(failures, allFatal)
}

// giveUp returns the error for a request that each model has failed.
func (s *session) giveUp(failures []error, allFatal bool) error {
	failure := engine.AsFailure(failures[max(slices.IndexFunc(failures, isTransient), 0)])
	failure.Message = strings.ReplaceAll(errors.Join(failures...).Error(), "\n", "; ")
	if allFatal && s.agent.Policy.InLoop {
		failure.Kind = engine.Exhausted
		s.awaitOthers()
	}
	return failure
}

// servers returns the state of each of the agent's models. Those that were down lately come last.
func (s *session) servers() ([]*server, error) {
	known, err := serversOf(s.env)
	if err != nil {
		return nil, err
	}
	var up, down []*server
	for _, name := range s.agent.Models {
		server := known.get(&s.request, name)
		if server.isDown(s.env.Clock.Now()) {
			down = append(down, server)
		} else {
			up = append(up, server)
		}
	}
	return append(up, down...), nil
}

// askModel sends the request to one model until that does more than ask for another try.
func (s *session) askModel(server *server) (model.Reply, error) {
	const mostAdaptations = 8 // A client has fewer, but a host's wrapper could repeat one for ever.
	adaptations := 0
	backoff := 200 * time.Millisecond
	for {
		reply, err := s.send(server)
		switch {
		case err == nil:
			return reply, s.checkAnswer(&reply)
		case reply.Fault == model.Adapted && adaptations < mostAdaptations:
			adaptations++
		case reply.Fault == model.RateLimited && !server.pacer.hopeless(s.env.Clock.Now()):
			// The random part keeps the workers that were refused together from coming back together.
			wait := max(engine.AsFailure(err).RetryAfter, backoff/2) + rand.N(backoff/2)
			backoff = min(2*backoff, 20*time.Second)
			if err := s.sleep(wait); err != nil {
				return model.Reply{}, err
			}
		default:
			return reply, err
		}
	}
}

// checkAnswer takes any reasoning out of a reply, and returns an error if nothing is left.
func (s *session) checkAnswer(reply *model.Reply) error {
	if texts := len(s.request.Embed); texts > 0 {
		return checkVectors(reply.Vectors, texts)
	}
	if len(reply.ToolCalls) > 0 {
		return nil
	}
	reply.Content = withoutReasoning(reply.Content)
	if strings.TrimSpace(reply.Content) == "" {
		return engine.Fail(engine.Transient, fmt.Errorf("%s gave an empty answer", s.agent))
	}
	return nil
}

// send makes one request when the limits allow it, and counts what it took.
func (s *session) send(server *server) (model.Reply, error) {
	if reply, err := s.forbidden(server); err != nil {
		return reply, err
	}
	turn, err := s.awaitTurn(server)
	if err != nil {
		return model.Reply{}, err
	}
	reply, sent, err := s.sendNow(server)
	turn.end(&reply, sent, err)
	if !sent && reply.Fault == "" {
		s.awaitOthers()
	}
	return reply, err
}

// sendNow makes one request, unless that was forbidden during the wait for its turn.
func (s *session) sendNow(server *server) (reply model.Reply, sent bool, err error) {
	policy := s.agent.Policy
	end := policy.Run.beginRequest()
	defer end()
	reply.Fault, err = policy.Run.fatalError(server)
	if err == nil {
		err = policy.Budget.admit()
	}
	if err != nil {
		return reply, false, err
	}
	request := s.request
	request.Model = server.name
	var live *liveText
	if policy.OnText != nil && len(request.Embed) == 0 {
		live = &liveText{show: policy.OnText}
		request.OnText = live.add
	}
	reply, err = s.env.Model.Complete(s.thread.Context(), &request)
	if live != nil {
		live.end(reply.Content)
	}
	if err != nil {
		policy.Run.note(server, reply.Fault, err)
	}
	s.spend(&reply)
	return reply, true, err
}

// forbidden returns an error if the breaker or the budget allows no request to a server.
func (s *session) forbidden(server *server) (model.Reply, error) {
	if fault, err := s.agent.Policy.Run.fatalError(server); err != nil {
		return model.Reply{Fault: fault}, err
	}
	err := s.agent.Policy.Budget.admit()
	if err != nil {
		s.awaitOthers()
	}
	return model.Reply{}, err
}

// spend counts a reply against the task and the budget. A reply that passes the
// budget has been paid for, and so is kept.
func (s *session) spend(reply *model.Reply) {
	reply.Usage.TotalTokens = model.TotalTokens(reply.Usage)
	if reply.Usage.TotalTokens == 0 {
		return
	}
	if s.env.Attempt != nil {
		s.env.Attempt.Spend(reply.Usage)
	}
	if err := s.agent.Policy.Budget.spend(reply.Usage.TotalTokens); err != nil {
		s.env.Logged("warn", err.Error())
	}
}

// awaitOthers waits for the run's requests that are under way, before an error
// that halts the run, which would cancel them and lose their replies.
func (s *session) awaitOthers() {
	release := engine.HoldTimeout(s.thread.Context())
	defer release()
	s.agent.Policy.Run.awaitRequests()
}

// sleep waits, outside the task's timeout.
func (s *session) sleep(d time.Duration) error {
	release := engine.HoldTimeout(s.thread.Context())
	defer release()
	return s.env.Clock.Sleep(s.thread.Context(), d)
}
