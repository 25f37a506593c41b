package stdlib_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

func TestAFatalErrorStopsFurtherRequests(t *testing.T) {
	const ask = `task(agent = a, action = "Hi", on_error = "continue")`
	for _, status := range []int{401, 402, 404} {
		fault := []reply{{Status: status}}
		d := converse(t, `main = workflow([`+ask+`, `+ask+`, lambda ctx: "end"])`, fault)
		if len(d.requests) != 1 || d.Output != "end" || !strings.Contains(d.Errors[1].Error(), "none was sent") {
			t.Errorf("%d: got %v and %v after %d requests", status, d.Output, d.Errors, len(d.requests))
		}
		d = converse(t, `main = workflow([loop(`+ask+`, over = range(500)), lambda ctx: "end"])`, fault)
		d.want(1, starflow.Failed, fmt.Sprint("HTTP ", status))
		if d.Output == "end" {
			t.Errorf("%d: the run went on", status)
		}
	}

	server := modeltest.Start(t, modeltest.Script(reply{Status: 401}, reply{Text: "ok"}))
	prog := compile(t, `main = workflow(task(action = "Hi"))`, providerAt(server))
	_, first := prog.Run(t.Context())
	_, second := prog.Run(t.Context())
	if first == nil || second != nil {
		t.Errorf("each run should try afresh: got %v and %v", first, second)
	}
}

func TestFallback(t *testing.T) {
	const src = `main = workflow(loop(task(agent = agent("a", "Help", model = ["big", "small"]), retry_delay = 0), over = range(3)))`
	for big, want := range map[reply]string{
		{Status: 503}: "big small small small",
		{Status: 404}: "big small small small",
		{Status: 400}: "big",
		{Status: 401}: "big",
	} {
		server := modeltest.Start(t, func(r modeltest.Request) reply {
			if r.Model == "big" {
				return big
			}
			return reply{Text: "ok"}
		})
		_, err := compile(t, src, providerAt(server)).Run(t.Context())
		var asked []string
		for _, request := range server.Requests() {
			asked = append(asked, request.Model)
		}
		if strings.Join(asked, " ") != want || (err == nil) != (len(asked) > 1) {
			t.Errorf("%+v: asked %v, and got %v", big, asked, err)
		}
	}
	converse(t, src, []reply{{Status: 404}, {Status: 503}, {Text: "ok"}}).want(5, starflow.Completed, "ok\nok\nok")
}

func TestAModelThatWasDownIsTriedAgainLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked []string
		answer := starflow.ModelFunc(func(_ context.Context, r *starflow.ModelRequest) (starflow.ModelReply, error) {
			asked = append(asked, r.Model)
			if len(asked) == 1 {
				return starflow.ModelReply{Fault: model.Unavailable}, errors.New("down")
			}
			time.Sleep(40 * time.Second)
			return starflow.ModelReply{Message: starflow.ModelMessage{Content: "ok"}}, nil
		})
		const src = `main = workflow(loop(agent("a", "Help", model = ["big", "small"]), over = range(3)))`
		_, err := compile(t, src, starflow.WithModel(answer)).Run(t.Context())
		if got := strings.Join(asked, " "); err != nil || got != "big small small big" {
			t.Errorf("asked %s, and got %v", got, err)
		}
	})
}

func TestAFailedRequestRepeatsNoTool(t *testing.T) {
	const src = `main = workflow(task(agent = a, tools = send, retry_delay = 0, max_retries = 2))`
	for _, fault := range []reply{{Status: 500}, {Text: " "}} {
		for _, last := range []reply{{Text: "done"}, fault} {
			sent := 0
			send := starflow.Func("send", func() int { sent++; return sent })
			d := converse(t, src, []reply{{Tool: "send"}, fault, fault, last}, send)
			if sent != 1 || len(d.requests) != 4 || (d.Err() == nil) != (last != fault) {
				t.Errorf("%+v: %d calls and %d requests gave %v", last, sent, len(d.requests), d.Err())
			}
		}
	}
}

func TestARefusedSchemaSpendsNoRetry(t *testing.T) {
	const src = `main = workflow(loop(task(agent = a, output_json = {"type": "object"}, max_retries = 0), over = [1, 2]))`
	refusal := reply{Status: 400, Text: `{"error": "response_format is not supported"}`}
	converse(t, src, []reply{refusal, {Text: "{}"}}).want(3, starflow.Completed, "{}\n{}")
}

func TestAHaltWaitsForRepliesThatAreUnderWay(t *testing.T) {
	const src = `main = workflow(loop(task(action = "{{item}}"), over = range(9), parallel = True, max_workers = 2, on_failure = "fail_fast"))`
	slowBegan := make(chan struct{})
	var cancelled atomic.Bool
	answer := starflow.ModelFunc(func(ctx context.Context, r *starflow.ModelRequest) (starflow.ModelReply, error) {
		if r.Messages[0].Content == "0" {
			close(slowBegan)
			time.Sleep(200 * time.Millisecond)
			cancelled.Store(ctx.Err() != nil)
		}
		<-slowBegan
		return starflow.ModelReply{Message: starflow.ModelMessage{Content: "paid"}, Usage: starflow.Usage{TotalTokens: 10}}, nil
	})
	result, _ := compile(t, src, starflow.WithModel(answer), starflow.MaxTokens(5)).Run(t.Context())
	if cancelled.Load() || result.Tally()[starflow.Completed] != 2 || result.Usage.TotalTokens != 20 {
		t.Errorf("got %v and %+v", result.Tally(), result.Usage)
	}
}

func TestMocksOfAgentsAndCommands(t *testing.T) {
	const before = `a = agent("writer", "Write.")
schema = {"type": "object", "required": ["n"]}
def run(step, mocks):
    result = workflow(loop(step, over = [{"body": "x"}])).start(mocks = mocks)
    fail(str(result["failure_reason"] or result["output"]))
`
	for call, want := range map[string]string{
		`task(name = "t", action = "{{item.bdy}}"), {"t": 1}`:                                                 "bdy",
		`task(name = "t", run = "echo {{item.bdy}}"), {"t": 1}`:                                               "bdy",
		`task(name = "t", action = "x", attachments = "{{item.bdy}}"), {"t": 1}`:                              "bdy",
		`task(name = "t", action = "x", attachments = "{{item.body}}"), {"t": "mocked"}`:                      "mocked",
		`task(name = "t", agent = a), {"writer": "mocked"}`:                                                   "mocked",
		`lambda ctx: a.start("x") + ctx.variables["item"]["body"], {"writer": "mocked "}`:                     "mocked x",
		`lambda ctx: a.start("x") + ctx.input, {"writer": lambda ctx: "by " + ctx.variables["item"]["body"]}`: "by x",
		`task(lambda ctx: a.start("x", output_json = schema), max_retries = 0), {"writer": {}}`:               "does not fit",
	} {
		_, err := starflow.Compile("flow.star", before+"run("+call+")")
		if message, _, _ := strings.Cut(fmt.Sprint(err), "\n"); !strings.Contains(message, want) {
			t.Errorf("%s: got %v, want %q", call, err, want)
		}
	}
}
