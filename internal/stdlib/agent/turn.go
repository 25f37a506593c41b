package agent

import (
	"context"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

// A turn is one request's leave from the pacer and from the script's rate limits.
type turn struct {
	clock        engine.Clock
	pacer        *pacer
	ticket       ticket
	reservations []*engine.Reservation
	release      func() // gives back the places under the limits' counts
	began        time.Time
}

// awaitTurn blocks until the request may be sent.
// The counts come last, since a place that is held during another wait no longer
// spaces the requests.
func (s *session) awaitTurn(ctx context.Context, server *server) (*turn, error) {
	t := &turn{clock: s.env.Clock, pacer: server.pacer, release: func() {}}
	if err := t.await(ctx, &s.request, s.agent.limits()); err != nil {
		t.settle(0)
		return nil, err
	}
	t.began = t.clock.Now()
	for _, reservation := range t.reservations {
		reservation.Send(t.began)
	}
	return t, nil
}

func (t *turn) await(ctx context.Context, request *model.Request, limits []*engine.RateLimit) error {
	prompt := estimateTokens(request)
	for _, limit := range limits {
		if limit.Tokens == nil {
			continue
		}
		reservation, err := limit.Tokens.Reserve(ctx, t.clock, prompt, request.MaxTokens)
		if err != nil {
			return err
		}
		t.reservations = append(t.reservations, reservation)
	}
	var err error
	t.ticket, err = t.pacer.wait(ctx, t.clock, prompt+request.MaxTokens)
	switch {
	case err != nil:
	case len(limits) == 1:
		t.release, err = limits[0].Wait(ctx, t.clock)
	case len(limits) == 2:
		t.release, err = limits[0].WaitWith(ctx, t.clock, limits[1])
	}
	return err
}

// limits returns the agent's rate limit and the task's, as far as they are set and differ.
func (a Agent) limits() []*engine.RateLimit {
	var limits []*engine.RateLimit
	if a.RateLimit != nil {
		limits = append(limits, a.RateLimit)
	}
	if a.Policy.RateLimit != nil && a.Policy.RateLimit != a.RateLimit {
		limits = append(limits, a.Policy.RateLimit)
	}
	return limits
}

// end tells the limits what came of the request.
func (t *turn) end(reply *model.Reply, sent bool, err error) {
	t.release()
	tokens := reply.Usage.TotalTokens
	if tokens == 0 && sent && reply.Status == 0 {
		tokens = -1 // The server may have done the work without counting it.
	}
	t.settle(tokens)
	if !sent {
		return
	}
	now := t.clock.Now()
	t.pacer.told(t.ticket, t.began, reply)
	if err == nil {
		t.pacer.succeeded(now)
	} else if reply.Fault == model.RateLimited {
		t.pacer.refused(t.ticket, now, now.Sub(t.began), engine.AsFailure(err).RetryAfter)
	}
}

func (t *turn) settle(tokens int) {
	for _, reservation := range t.reservations {
		reservation.Settle(t.clock.Now(), tokens)
	}
}

// estimateTokens guesses the size of a request's prompt.
func estimateTokens(r *model.Request) int {
	const (
		bytesPerToken    = 4
		tokensPerMessage = 4
		tokensPerFile    = 1500
	)
	size := 0
	tokens := 0
	for _, m := range r.Messages {
		size += len(m.Content)
		tokens += tokensPerMessage + tokensPerFile*len(m.Attachments)
		for _, call := range m.ToolCalls {
			size += len(call.Name) + len(call.Arguments)
		}
	}
	for _, tool := range r.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Parameters)
	}
	for _, text := range r.Embed {
		size += len(text)
	}
	return tokens + size/bytesPerToken
}
