package web_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
	"github.com/starflow-lang/starflow/server"
)

const adminToken = "a-token-for-the-tests"

// A site is a server under a prefix, with a browser that an operator has signed in with.
type site struct {
	*browser
	store *journal.Store
	url   string
}

func startSite(t *testing.T, scripts map[string]string, options ...starflow.Option) *site {
	folder := t.TempDir()
	for name, src := range scripts {
		must(t, os.WriteFile(filepath.Join(folder, name+".star"), []byte(src), 0o600))
	}
	store := openStore(t)
	handler, err := server.New(server.Config{
		Folder:  folder,
		Store:   store,
		Token:   adminToken,
		Options: append(options, starflow.AllowReadFiles(folder)),
		Logger:  slog.New(slog.DiscardHandler),
	})
	must(t, err)
	listener := httptest.NewServer(http.StripPrefix("/flows", handler))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second) // A failed test may leave a run at work.
		defer cancel()
		must(t, handler.Shutdown(ctx))
		listener.Close()
	})
	s := &site{startBrowser(t), store, listener.URL + "/flows/"}
	s.signIn(adminToken)
	return s
}

func (s *site) signIn(token string) { s.open(s.url + "signin?token=" + token) }

// start starts a workflow with its defaults, and goes to the run's page.
func (s *site) start(workflow string) {
	s.t.Helper()
	s.press("Workflows")
	s.press("Start " + workflow)
	s.press("Start the run")
	s.expect(`$("header.run h1").firstChild.data`, workflow)
}

const (
	runStatus = `texts("h1 .badge")`
	controls  = `texts("header.run button")`
)

const refund = `main = workflow([
    task(lambda ctx: "paid 129 for " + ctx.variables["order"], name = "look_up"),
    ask("Refund {{order}}?", name = "decide", schema = {"type": "object", "required": ["amount", "reason"], "properties": {
        "amount": {"type": "integer"},
        "reason": {"enum": ["damaged", "late"]},
        "notify": {"type": "boolean"},
        "tags": {"type": "array", "items": {"type": "string"}, "maxItems": 1},
    }}),
    wait_for("settled"),
    lambda ctx: [ctx.variables["decide_output"], ctx.previous_result, ctx.variables["count"]],
], description = '` + markup + `', variables = {"order": param("none"), "count": param(3)},
   triggers = [schedule("0 2 1 1 *", tz = "Asia/Tokyo")])`

func TestStartAnswerAndSignal(t *testing.T) {
	s := startSite(t, map[string]string{"refund": refund, "broken": "main = workflow([tsak()])"})
	s.expect(`texts("[aria-label=refund] p")`, markup)
	s.expect(`texts("[aria-label=broken] pre").includes("undefined: tsak")`, "true")
	s.expect(`/on Jan 1, \d+, 02:00/.test(texts(".trigger"))`, "true")
	s.checkLayout()
	s.press("Pause")
	s.expect(`texts(".trigger .badge") + " " + nameOf(document.activeElement)`, "paused Unpause")
	s.press("Unpause")
	s.expect(`texts(".trigger .badge")`, "")

	s.press("Start refund")
	s.expect(`document.activeElement.name`, "order")
	s.keys("<b>A-1" + kb.Tab + "many")
	s.enter()
	s.expect(`texts("dialog [role=alert]").includes("count")`, "true")
	s.checkLayout()
	s.keys(kb.Backspace + kb.Backspace + kb.Backspace + kb.Backspace + "5")
	s.enter()
	s.expect(runStatus, "waiting")
	s.expect(controls, "Cancel")

	s.press("Waiting")
	s.expect(`texts("nav .badge, .question, .evidence pre")`, "1|Refund <b>A-1?|paid 129 for <b>A-1")
	s.tabTo("amount")
	s.keys("9007199254740993" + kb.Tab + "l" + kb.Tab + kb.Tab + "a")
	s.enter()
	s.keys("b")
	s.press("Answer")
	s.expect(`texts("form [role=alert]").includes("tags")`, "true")
	s.checkLayout()
	s.tabTo("tags")
	s.keys(kb.Backspace)
	s.press("Answer")
	s.expect(`texts("main [role=status], .empty")`, "Your answer is recorded.|Nothing waits for an answer.")

	s.eval(`history.back()`)
	s.tabTo("Value")
	s.keys("by card")
	s.checkLayout()
	s.press("Send settled")
	s.expect(runStatus, "completed")
	s.expect(`texts("#output pre").replace(/\n */g, "")`,
		`[{"amount": 9007199254740993,"reason": "late","tags": ["a"]},"by card",5]`)
	s.expect(controls, "")
}

func TestRunIsLiveAndCanBeCancelled(t *testing.T) {
	pieces := make(chan string)
	model := starflow.ModelFunc(func(ctx context.Context, request *starflow.ModelRequest) (starflow.ModelReply, error) {
		for {
			select {
			case piece := <-pieces:
				request.OnText(piece)
			case <-ctx.Done():
				return starflow.ModelReply{}, ctx.Err()
			}
		}
	})
	s := startSite(t, map[string]string{"draft": `main = workflow([agent("writer", "Write.")])`}, starflow.WithModel(model))
	s.start("draft")
	s.expect(`all(".node").map(e => e.classList[1])`, "running")
	s.tabTo("Search the tasks")
	s.keys("wri")
	pieces <- "Once upon "
	s.expect(`texts(".tasks .result").trim()`, "Once upon")
	pieces <- "a time "
	s.expect(`texts(".tasks .result").trim()`, "Once upon a time")
	s.keys("t")
	s.expect(`document.activeElement.value`, "writ")

	s.press("Cancel")
	s.press("Keep it")
	s.expect(`Boolean($("dialog[open]")) + " " + nameOf(document.activeElement)`, "false Cancel")
	s.enter()
	// The dialog is opened again before the browser has told of its closing.
	s.expect(`Boolean(named("Keep it"))`, "true")
	s.expect(`(dialog => {
		dialog.addEventListener("close", () => window.toldOfClosing = true);
		new MutationObserver((_, observer) => {
			observer.disconnect();
			named("Cancel").click();
		}).observe(dialog, { attributeFilter: ["open"] });
		named("Keep it").click();
		return true;
	})($("dialog[open]"))`, "true")
	s.expect(`window.toldOfClosing`, "true")
	s.press("Cancel the run")
	s.expect(runStatus, "cancelled")
}

func TestResumeRetryAndChoose(t *testing.T) {
	mended := filepath.Join(t.TempDir(), "mended")
	isMended := starflow.Func("is_mended", func() bool {
		_, err := os.Stat(mended)
		return err == nil
	})
	const check = "def check(ctx):\n    if not is_mended():\n        fail('not yet', False)\n"
	s := startSite(t, map[string]string{
		"halts":     check + `main = workflow([check])`,
		"continues": check + `main = workflow([task(check, on_error = "continue")])`,
		"cleans":    check + `main = workflow([lambda ctx: is_mended(), check], cleanup = [lambda ctx: is_mended()])`,
	}, isMended)
	for _, workflow := range []string{"halts", "continues", "cleans"} {
		s.start(workflow)
		s.expect(runStatus, "failed")
	}
	must(t, os.WriteFile(mended, nil, 0o600))

	s.expect(`all("#choices button").length > 0 && `+controls, "")
	s.checkLayout()
	s.press(s.eval(`nameOf($("#choices button"))`))
	s.expect(runStatus, "completed")

	for _, c := range []struct{ workflow, control, failedAfter string }{
		{"halts", "Resume", "continues"},
		{"continues", "Retry failures", ""},
	} {
		s.press("Runs")
		s.press("failed")
		s.press(c.workflow)
		s.expect(controls, c.control)
		s.press(c.control)
		s.expect(runStatus, "completed")
		s.eval(`history.back()`)
		s.expect(`texts("h1, [aria-pressed=true]") + " " + texts(".runs b")`, "Runs|failed "+c.failedAfter)
	}
	s.press("All")
	s.expect(`texts(".runs b")`, "cleans|continues|halts")
	s.checkLayout()
}

func TestRunThatABudgetStoppedSaysSo(t *testing.T) {
	model := starflow.ModelFunc(func(context.Context, *starflow.ModelRequest) (starflow.ModelReply, error) {
		usage := starflow.Usage{PromptTokens: 100, TotalTokens: 100}
		return starflow.ModelReply{Message: starflow.ModelMessage{Content: "text"}, Usage: usage}, nil
	})
	s := startSite(t, map[string]string{"drafts": `main = workflow([loop(agent("writer", "Write."), over = range(3))])`},
		starflow.WithModel(model), starflow.MaxTokens(50))
	s.start("drafts")
	s.expect(runStatus, "waiting")
	s.expect(`texts("#advice").includes("tokens")`, "true")
	s.expect(controls, "Resume|Cancel")
}

func TestReviewerCanOnlyAnswer(t *testing.T) {
	s := startSite(t, map[string]string{
		"ship": `main = workflow([parallel([approval("Ship?"), wait_for("paid")])], triggers = [schedule("@yearly")])`,
	})
	s.start("ship")
	s.expect(runStatus, "waiting")
	address := s.eval(`location.href`)
	token, err := s.store.AddToken("ana", journal.Reviewer)
	must(t, err)
	s.press("Sign out")
	s.expect(`document.title`, "Sign in to Starflow")

	s.signIn(token)
	s.expect(`texts("h2") + all("main button").length`, "ship0")
	s.open(address)
	s.expect(`texts("header.run button, #waiting button")`, "Approve|Reject")
	s.tabTo("Comment")
	s.keys("looks right")
	s.press("Approve")
	s.expect(`$(".tasks .result").textContent`, "Approved by ana: looks right")
}
