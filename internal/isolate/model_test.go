package isolate_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

func TestAModelsFaultsReachTheChild(t *testing.T) {
	server := modeltest.Start(t, modeltest.Script(
		modeltest.Reply{Status: 429}, modeltest.Reply{Text: "from the top level"},
		modeltest.Reply{Status: 404}, modeltest.Reply{Status: 429}, modeltest.Reply{Text: "first"},
		modeltest.Reply{},
		modeltest.Reply{Status: 401}))
	prog := isolated(t, `greeting = agent("top").start("Hi")
ask = task(agent = agent("a", model = ["big", "small"]), action = "Row {{item}}", max_retries = 0, on_error = "continue")
main = workflow([loop(ask, over = [1]), lambda ctx: embed(["four"]), loop(ask, over = range(50))])`,
		starflow.AllowModels(func(name string) (string, bool) {
			return map[string]string{"OPENAI_BASE_URL": server.URL}[name], true
		}))
	shown := ""
	result, err := prog.Run(t.Context(), starflow.StreamReplies(), starflow.Observe(func(e starflow.Event) {
		if e.Kind == starflow.ReplyText {
			shown += e.Text()
		}
	}))
	got := fmt.Sprint(len(server.Requests()), " ", result.Steps()[1].Output, " ", shown)
	if got != "7 [[4]] first\n" || !strings.Contains(fmt.Sprint(err), "HTTP 401") || len(result.Errors) != 1 {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestAChildHasPricesABudgetAndTheCache(t *testing.T) {
	server := modeltest.Start(t, modeltest.Script(modeltest.Reply{Text: "ok"}))
	store, err := journal.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	prog := isolated(t, `main = workflow(loop(task(name = "ask", action = "Row {{item}}"), over = range(4)), cache = True)`,
		starflow.WithStore(store), starflow.AllowModels(func(name string) (string, bool) {
			return map[string]string{"OPENAI_BASE_URL": server.URL}[name], true
		}))
	result, _ := prog.Run(t.Context(), starflow.First(1))
	if !result.IsPreview() {
		t.Fatal(result.Err())
	}
	perRow, _ := result.Usage.Cost()
	result, err = prog.Run(t.Context(), starflow.Resume(result.RunID), starflow.MaxCost(2.5*perRow))
	if result.Status != starflow.Waiting || !errors.Is(err, starflow.ErrLimit) || len(server.Requests()) != 3 {
		t.Fatalf("got %v after %d requests", err, len(server.Requests()))
	}
	result, err = prog.Run(t.Context())
	if shares := result.Usage.ByModel(); err != nil || len(shares) != 1 || shares[0].Dollars != perRow {
		t.Errorf("got %v and %+v, want the cost of one row", err, shares)
	}
}
