package server

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
)

// A notifier posts notifications in order, in the background. With no post function, it does nothing.
type notifier struct {
	post   func(context.Context, []byte) error
	logger *slog.Logger
	store  *journal.Store

	queue   chan []byte
	closing chan struct{}
	once    sync.Once
	done    chan struct{}
	ctx     context.Context
	giveUp  context.CancelFunc
}

// A notification has these fields, after those of a run's result if there is one.
type notification struct {
	Workflow string              `json:"workflow"`
	Waiting  []starflow.Question `json:"waiting,omitempty"`
	// Problem says why the run cannot go on by itself.
	Problem string `json:"problem,omitempty"`
	Trigger string `json:"trigger,omitempty"`

	RunID  string `json:"run_id,omitempty"`
	Status string `json:"status,omitempty"`
	Reason string `json:"failure_reason,omitempty"`
}

func newNotifier(config *Config) *notifier {
	const maxQueued = 1000
	n := &notifier{post: config.Notify, logger: config.Logger, store: config.Store}
	if n.post != nil {
		n.queue = make(chan []byte, maxQueued)
		n.closing = make(chan struct{})
		n.done = make(chan struct{})
		n.ctx, n.giveUp = context.WithCancel(context.Background())
		go n.deliverAll()
	}
	return n
}

// runEnded tells of a run, unless it only waits for something that no person need give.
func (n *notifier) runEnded(workflow string, result *starflow.Result, err error) {
	if n.post == nil {
		return
	}
	about := notification{Workflow: workflow, Waiting: result.Waits()}
	asks := slices.ContainsFunc(about.Waiting, func(wait starflow.Question) bool {
		return wait.Kind == starflow.WaitApproval || wait.Kind == starflow.WaitAsk
	})
	if undecided, ok := errors.AsType[*journal.ChoiceError](err); ok {
		about.Problem = undecided.Error()
	}
	if result.Status == starflow.Waiting && about.Problem == "" {
		if run, err := n.store.Get(result.RunID); err == nil && run.Status == journal.Waiting && !run.GoesOnWhenDue() {
			about.Problem = result.FailureReason
		} else if !asks {
			return
		}
	}
	fields, err := result.MarshalJSON()
	if err != nil {
		about.RunID = result.RunID
		about.Status = string(result.Status)
		about.Reason = result.FailureReason
	}
	n.send(fields, about)
}

// runCancelled tells of a run that was cancelled with no need to execute it.
func (n *notifier) runCancelled(run *journal.Run) {
	n.send(nil, notification{Workflow: stem(run.Script), RunID: run.ID, Status: string(run.Status), Reason: run.Reason})
}

func (n *notifier) runStuck(run *journal.Run, err error) {
	n.send(nil, notification{Workflow: stem(run.Script), RunID: run.ID, Status: string(run.Status), Problem: err.Error()})
}

func (n *notifier) notStarted(workflow, trigger string, err error) {
	n.send(nil, notification{Workflow: workflow, Trigger: trigger, Status: string(starflow.Failed), Reason: err.Error()})
}

// send queues a notification. result is a JSON object whose fields go first, or nil.
func (n *notifier) send(result []byte, about notification) {
	if n.post == nil {
		return
	}
	body, _ := json.Marshal(about) // It is plain data.
	if result != nil {
		body = append(append(result[:len(result)-1], ','), body[1:]...)
	}
	select {
	case n.queue <- body:
	default:
		n.logger.Warn("a notification is dropped, since too many wait", "workflow", about.Workflow)
	}
}

func (n *notifier) deliverAll() {
	defer close(n.done)
	for {
		select {
		case body := <-n.queue:
			n.deliver(body)
		case <-n.closing:
			for len(n.queue) > 0 {
				n.deliver(<-n.queue)
			}
			return
		}
	}
}

func (n *notifier) deliver(body []byte) {
	const longestWait = 8 * time.Second
	err := n.post(n.ctx, body)
	for wait := time.Second; errors.Is(err, starflow.ErrUnavailable) && wait <= longestWait; wait *= 2 {
		select {
		case <-time.After(wait):
			err = n.post(n.ctx, body)
		case <-n.closing:
			wait = longestWait
		}
	}
	if err != nil {
		n.logger.Warn("a notification was not delivered", "error", err)
	}
}

// close gives the notifications that are queued a short while.
func (n *notifier) close() {
	const lastChance = 2 * time.Second
	if n.post == nil {
		return
	}
	n.once.Do(func() { close(n.closing) })
	defer n.giveUp()
	defer time.AfterFunc(lastChance, n.giveUp).Stop()
	<-n.done
}
