//go:build unix

package report

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
)

// pageFor runs src, resumes it as often as asked, and returns its report.
func pageFor(t *testing.T, src string, resumes int, options ...starflow.Option) []byte {
	store, err := journal.Open(t.TempDir())
	must(t, err)
	defer store.Close()
	prog, err := starflow.Compile("flow.star", src, append(options, starflow.WithStore(store))...)
	must(t, err)
	defer prog.Close()
	result, _ := prog.Run(t.Context())
	for range resumes {
		_, _ = prog.Run(t.Context(), starflow.Resume(result.RunID))
	}
	history, err := store.Read(journal.Last)
	must(t, err)
	var page bytes.Buffer
	must(t, Write(&page, history))
	return page.Bytes()
}

func TestPage(t *testing.T) {
	const markup = `</title></script><!--<script>document.title=1</script><img src=x onerror=alert(1)>{{data}}`
	b := startBrowser(t)

	b.open(pageFor(t, `
MARKUP = '`+markup+`'
def fetch(ctx):
    if ctx.variables["item"] == 1 and ctx.attempt == 1:
        fail("busy")
    if ctx.variables["item"] == 2:
        fail(MARKUP, False)
    return MARKUP

main = workflow([
    loop(task(fetch, retry_delay = 0, on_error = "continue"), over = range(3)),
    route({MARKUP: [task(lambda ctx: 1, name = MARKUP)], "default": [agent("writer", "Write.")]}, on = "other"),
    task(lambda ctx: fail("disk full", False), name = "save"),
    task(lambda ctx: 1, name = "announce"),
], name = MARKUP)`, 1, starflow.WithModel(starflow.ModelFunc(func(context.Context, *starflow.ModelRequest) (starflow.ModelReply, error) {
		return starflow.ModelReply{Message: starflow.ModelMessage{Content: "text"}, Usage: starflow.Usage{PromptTokens: 1200, CompletionTokens: 34}}, nil
	}))))
	b.expect(`texts("h1 span")`, markup+"|failed")
	b.expect(`document.title.startsWith($("#workflow").textContent) && document.querySelectorAll("img, script").length`, "2")
	b.expect(`texts("#facts div:not(:first-child)")`, "Tasks5|Failed2|Retries2|Resumes1|Tokens1,234|Prompt + completion1,200 + 34")
	b.expect(`texts("#errors pre")`, "disk full|"+markup)
	b.expect(`[...document.querySelectorAll(".node")].map(e => e.classList[1])`, "failed,unreached,completed,failed,unreached")
	b.expect(`texts(".node.failed small")`, "1 failed, 2 completed|failed")
	b.expect(`new Set([...document.querySelectorAll(".node")].map(e => getComputedStyle(e).borderColor)).size`, "3")
	b.expect(`$("#timeline").getContext("2d").getImageData(0, 0, $("#timeline").width, 10).data.some(Boolean)`, "true")
	b.expect(`($(".node").click(), texts("summary > :nth-child(2)"))`, "loop[0]/fetch|loop[1]/fetch ×2|loop[2]/fetch")
	b.expect(`($("#filters .retried").click(), await new Promise(done => $("details").ontoggle = done), texts(".detail td:nth-child(2), .detail td pre"))`, "failed|busy|completed|")
	b.expect(`texts(".detail > pre")`, "loop[1]/fetch|"+markup+"|fetch")

	b.open(pageFor(t, `main = workflow([
    task((lambda ctx: fail("no", False)) if i == 2500 else (lambda ctx: 1), name = "n%d" % i) for i in range(5000)])`, 0))
	b.expect(`texts(".node.failed b, .stop > button:not(.node)")`, "2,460 more|n2500|2,499 more")

	if testing.Short() {
		return
	}
	page := pageFor(t, `
def work(ctx):
    if ctx.variables["item"] == 87654:
        fail("the needle", False)
    return "row %d" % ctx.variables["item"]

main = workflow([loop(task(work, on_error = "continue"), over = range(100000), parallel = True), lambda ctx: None])`, 0)
	if len(page) > 16<<20 {
		t.Errorf("the page has %d bytes", len(page))
	}
	b.open(page)
	b.expect(`($("#next").click(), [texts("#shown"), document.querySelectorAll("*").length < 2000])`, "101 to 200 of 100,001,true")
	b.expect(`($("#search").value = "NEEDLE", $("#search").oninput(), texts("summary > :nth-child(2)"))`, "loop[87654]/work")
}

func TestLongTextsShareABudget(t *testing.T) {
	page := string(pageFor(t, `main = workflow([loop(lambda ctx: "é" * 40000 + str(ctx.variables["item"]), over = range(1000)), lambda ctx: None])`, 0))
	if len(page) > allTexts+1<<20 || strings.Count(page, "more bytes; starflow runs show") != 1000 || strings.Contains(page, `\ufffd`) {
		t.Errorf("the page has %d bytes, and starts %.300s", len(page), page[strings.Index(page, `"tasks":`):])
	}
}
