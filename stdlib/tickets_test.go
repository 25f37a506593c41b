package stdlib_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

const (
	ticketCount = 5000
	perSecond   = 1500
)

// madeUpTicket returns row n. One in 250 has no text.
func madeUpTicket(n int) []string {
	if n%250 == 7 {
		return []string{fmt.Sprintf("%05d", n), "", "", "old"}
	}
	body := fmt.Sprintf("Grüße,\n\nthe \"export\" of {{report}} stops; see 1,5.\nRef <%d>", n)
	return []string{fmt.Sprintf("%05d", n), fmt.Sprint("Ticket, number ", n), body, "old"}
}

// ticketJob runs the example on a file as Excel saves it: a byte-order mark, CRLF
// between rows, and LF inside cells. It returns the rows of both files that it wrote.
func ticketJob(t *testing.T, options ...starflow.Option) (result *starflow.Result, classified, rejected [][]string) {
	text := bytes.NewBufferString("\ufeffid,subject,body,category\r\n")
	for n := range ticketCount {
		if err := csv.NewWriter(text).WriteAll([][]string{madeUpTicket(n)}); err != nil {
			t.Fatal(err)
		}
		text.Truncate(text.Len() - 1)
		text.WriteString("\r\n")
	}
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "in.csv"), text.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile("../scripts/classify_tickets.star")
	if err != nil {
		t.Fatal(err)
	}
	faster := strings.Replace(string(source), `500, per = "1m", tokens = 200000`, fmt.Sprint(perSecond, `, per = "1s"`), 1)
	prog, err := starflow.Compile("tickets.star", faster, append(options, starflow.AllowFiles(folder))...)
	if err != nil {
		t.Fatal(err)
	}
	defer prog.Close()
	result, _ = prog.Run(t.Context(), starflow.Vars(map[string]any{"tickets": "in.csv"}))
	read := func(name string) [][]string {
		written, err := os.ReadFile(filepath.Join(folder, "out", name))
		if err != nil {
			t.Fatal(err, result.FailureReason)
		}
		rows, err := csv.NewReader(bytes.NewReader(written)).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		return rows[1:]
	}
	return result, read("classified.csv"), read("rejected.csv")
}

func wantRows(t *testing.T, file string, got, want [][]string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !slices.Equal(got[i], want[i]) {
			t.Fatalf("%s, row %d: got %q, want %q", file, i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Errorf("%s has %d rows, want %d", file, len(got), len(want))
	}
}

func TestTicketsOffline(t *testing.T) {
	t.Parallel()
	result, classified, rejected := ticketJob(t, starflow.MockModel())
	var wantClassified, wantRejected [][]string
	for n := range ticketCount {
		if row := madeUpTicket(n); row[2] == "" {
			wantRejected = append(wantRejected, append(row, "the ticket has no text", ""))
		} else {
			wantClassified = append(wantClassified, append(row, "billing", "1"))
		}
	}
	wantRows(t, "classified", classified, wantClassified)
	wantRows(t, "rejected", rejected, wantRejected)
	if result.Status != starflow.Completed {
		t.Error(result.Err())
	}
}

func TestTicketsWithFaults(t *testing.T) {
	t.Parallel()
	passing := []modeltest.Reply{
		{Status: 429, Text: `{"error": {"message": "slow down"}}`, RetryAfter: "1"},
		{Status: 200, Text: `{"choices": [{"mess`},
		{Text: "It is about billing."},
		{Text: `{"category": "invoices", "urgency": 9}`},
	}
	lasting := []modeltest.Reply{{Text: "{"}, {Status: 400, Text: "too long"}, {Text: `{"category":`, Finish: "length"}}
	var asked [ticketCount]atomic.Int32
	reference := regexp.MustCompile(`Ref <(\d+)>`)
	server := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		n, _ := strconv.Atoi(reference.FindStringSubmatch(r.Last())[1])
		switch first := asked[n].Add(1) == 1; {
		case n%100 < len(lasting):
			return lasting[n%100]
		case first && n%100 >= 100-len(passing):
			return passing[99-n%100]
		}
		return modeltest.Reply{Text: fmt.Sprintf(`{"urgency": %d, "category": "bug"}`, n%4+1)}
	})
	result, classified, rejected := ticketJob(t, providerAt(server))
	reasons := map[string]string{}
	for _, failure := range result.Errors {
		reasons[failure.Path] = failure.Message
	}

	var wantClassified, wantRejected [][]string
	for n := range ticketCount {
		row, requests := madeUpTicket(n), 1
		switch {
		case row[2] == "":
			wantRejected = append(wantRejected, append(row, "the ticket has no text", ""))
			requests = 0
		case n%100 < len(lasting):
			raw := []string{"{", "", `{"category":`}[n%100]
			wantRejected = append(wantRejected, append(row, reasons[fmt.Sprintf("loop[%d]/classify", n)], raw))
			requests = []int{4, 1, 1}[n%100]
		case n%100 >= 100-len(passing):
			requests++
			fallthrough
		default:
			wantClassified = append(wantClassified, append(row, "bug", strconv.Itoa(n%4+1)))
		}
		if got := int(asked[n].Load()); got != requests {
			t.Fatalf("ticket %d was sent %d times, want %d", n, got, requests)
		}
	}
	wantRows(t, "classified", classified, wantClassified)
	wantRows(t, "rejected", rejected, wantRejected)
	if want := ticketCount / 100 * len(lasting); len(result.Errors) != want || result.FailureReason != "" {
		t.Errorf("got %d errors and the halt %q, want %d and none", len(result.Errors), result.FailureReason, want)
	}
	wantWithinRate(t, server, perSecond, time.Second)
}

// wantWithinRate checks every window of time, wherever it starts.
func wantWithinRate(t *testing.T, server *modeltest.Server, count int, per time.Duration) {
	t.Helper()
	seen := server.Requests()
	if len(seen) <= count {
		t.Fatalf("%d requests cannot pass a limit of %d", len(seen), count)
	}
	slices.SortFunc(seen, func(a, b modeltest.Request) int { return a.At.Compare(b.At) })
	for i := range seen[count:] {
		if took := seen[i+count].At.Sub(seen[i].At); took < per {
			t.Fatalf("the server saw %d requests in %v, and the limit is %d in %v", count+1, took, count, per)
		}
	}
}

// BenchmarkModelCalls reports how 5,000 calls of 50 ms on 100 workers compare
// with the ideal 2.5 s. The server shares this process's cores.
func BenchmarkModelCalls(b *testing.B) {
	const calls, workers, latency = 5000, 100, 50 * time.Millisecond
	server := modeltest.Start(b, func(modeltest.Request) modeltest.Reply {
		time.Sleep(latency)
		return modeltest.Reply{Text: "done"}
	})
	src := fmt.Sprintf(`main = workflow(loop(task(agent = agent("a", "Help"), action = "Row {{item}}", max_retries = 0),
		over = range(%d), parallel = True, max_workers = %d))`, calls, workers)
	for b.Loop() {
		prog := compile(b, src, providerAt(server))
		if result, err := prog.Run(b.Context()); err != nil || result.Usage.TotalTokens != 10*calls {
			b.Fatal(result.Usage, err)
		}
		prog.Close()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(calls/workers*latency), "x-ideal")
	b.ReportMetric(float64(server.Connections())/float64(b.N), "connections")
}
