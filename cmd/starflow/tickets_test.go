package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

const ticketCount, ticketWorkers = 1500, 20

// A ticketServer answers the example's requests. It refuses some at first with a
// 429 or a 500, never gives JSON for one ticket in a hundred, and kills its client three times.
type ticketServer struct {
	mu       sync.Mutex
	seen     [ticketCount + 1]bool
	answered [ticketCount + 1]int // with a good reply
	good     int
	client   *os.Process
}

var ticketNumber = regexp.MustCompile(`number (\d+)`)

func isHopeless(ticket int) bool { return ticket%100 == 50 }

func (s *ticketServer) answer(r modeltest.Request) modeltest.Reply {
	n, _ := strconv.Atoi(ticketNumber.FindStringSubmatch(r.Last())[1])
	s.mu.Lock()
	defer s.mu.Unlock()
	isFirst := !s.seen[n]
	s.seen[n] = true
	switch {
	case isFirst && n%40 == 39:
		return modeltest.Reply{Status: 429, Text: "slow down"}
	case isFirst && n%100 == 98:
		return modeltest.Reply{Status: 500, Text: "oops"}
	case isHopeless(n):
		return modeltest.Reply{Text: "It is about billing."}
	}
	s.answered[n]++
	s.good++
	if s.good%400 == 0 {
		_ = s.client.Kill() // The test counts the kills.
	}
	return modeltest.Reply{Text: fmt.Sprintf(`{"category": "bug", "urgency": %d}`, n%4+1)}
}

// A ticketJob is a folder with the example, under a limit that a test can wait for.
type ticketJob struct {
	t      *testing.T
	folder string
	server ticketServer
	url    string
}

func (j *ticketJob) write(name, text string) {
	if err := os.WriteFile(filepath.Join(j.folder, name), []byte(text), 0o600); err != nil {
		j.t.Fatal(err)
	}
}

func (j *ticketJob) writeTickets(count int) {
	text := "id,subject,body\n"
	for n := range count {
		text += fmt.Sprintf("%d,Help,It is number %[1]d\n", n)
	}
	j.write("in.csv", text)
}

// run returns the exit code, which is -1 after a kill, and all that was printed.
func (j *ticketJob) run(args ...string) (int, string) {
	var output strings.Builder
	command := starflowIn(j.folder, args...)
	command.Env = append(command.Env, "OPENAI_BASE_URL="+j.url, "STARFLOW_MODEL=")
	command.Stdout = &output
	command.Stderr = &output
	j.start(command)
	_ = command.Wait() // The exit code tells.
	return command.ProcessState.ExitCode(), output.String()
}

func (j *ticketJob) start(command *exec.Cmd) {
	j.server.mu.Lock()
	defer j.server.mu.Unlock()
	if err := command.Start(); err != nil {
		j.t.Fatal(err)
	}
	j.server.client = command.Process
}

func (j *ticketJob) want(code int, pattern string, args ...string) {
	j.t.Helper()
	if got, output := j.run(args...); got != code || !regexp.MustCompile(pattern).MatchString(output) {
		j.t.Fatalf("%q exited with %d, want %d and %q:\n%s", args, got, code, pattern, output)
	}
}

func (j *ticketJob) rows(name string) [][]string {
	text, _ := os.ReadFile(filepath.Join(j.folder, "out", name))
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil || len(rows) == 0 {
		j.t.Fatal(name, err)
	}
	return rows[1:]
}

// checkFiles checks that each ticket appears once, in order, with its own answer.
func (j *ticketJob) checkFiles(count int) {
	j.t.Helper()
	var classified, rejected [][]string
	for n := range count {
		row := []string{strconv.Itoa(n), "Help", fmt.Sprint("It is number ", n)}
		if isHopeless(n) {
			rejected = append(rejected, append(row, "the output was rejected", "It is about billing."))
		} else {
			classified = append(classified, append(row, "bug", strconv.Itoa(n%4+1)))
		}
	}
	gotRejected := j.rows("rejected.csv")
	for _, row := range gotRejected {
		row[3], _, _ = strings.Cut(row[3], ":")
	}
	if !slices.EqualFunc(j.rows("classified.csv"), classified, slices.Equal) {
		j.t.Error("classified.csv has other rows than it should")
	}
	if !slices.EqualFunc(gotRejected, rejected, slices.Equal) {
		j.t.Errorf("rejected.csv has %q", gotRejected)
	}
}

// repeats returns how many good replies were given more than once.
func (j *ticketJob) repeats() (count int) {
	j.server.mu.Lock()
	defer j.server.mu.Unlock()
	for _, times := range j.server.answered {
		count += max(times-1, 0)
	}
	return count
}

func TestTicketsThroughFaultsAndKills(t *testing.T) {
	t.Parallel()
	j := &ticketJob{t: t, folder: t.TempDir()}
	j.url = modeltest.Start(t, j.server.answer).URL
	source, err := os.ReadFile("../../scripts/classify_tickets.star")
	if err != nil {
		t.Fatal(err)
	}
	quicker := strings.NewReplacer(`per = "1m"`, `per = "0.1s"`, "max_workers = 100", fmt.Sprint("max_workers = ", ticketWorkers))
	j.write("job.star", quicker.Replace(string(source)))
	j.writeTickets(ticketCount)

	j.want(3, `20 of the 1,500 items of loop have run, .* 15,000 tokens, \$0\.0\d+ and .*\nTo do the rest`,
		"run", "job.star", "--var", "tickets=in.csv", "--first", "20")
	j.want(1, `the budget is spent(.*\n)+.*starflow resume \w+ --max-cost 0\.01\n`, "resume", "last", "--max-cost", "0.002")
	j.want(1, `--max-cost is \$0\.0020`, "resume", "last")
	if j.repeats() > 0 {
		t.Errorf("%d replies were paid for twice before any kill", j.repeats())
	}
	j.want(-1, "", "resume", "last", "--max-cost", "40")
	j.want(0, `usage +[34],\d+ tokens`, "runs", "show", "last")
	j.want(-1, "", "resume", "last")
	j.want(-1, "", "resume", "last")
	j.want(1, "past 15 failures", "resume", "last")
	j.checkFiles(ticketCount)
	repeats := j.repeats()
	if repeats > 3*ticketWorkers {
		t.Errorf("%d replies were paid for twice, though %d requests were under way at each kill", repeats, ticketWorkers)
	}
	j.want(0, `(?s)item .*number 50.*attempt \d.*It is about billing`, "runs", "show", "last", "loop[50]/classify")

	j.writeTickets(ticketCount + 1)
	j.want(1, "past 15 failures", "resume", "last", "--force")
	j.checkFiles(ticketCount + 1)
	if j.repeats() != repeats {
		t.Errorf("a new row had %d others asked again", j.repeats()-repeats)
	}

	// A new run has its replies from the cache, and a file with no rows still has a header.
	j.writeTickets(3)
	j.want(0, "0 in out/rejected.csv", "run", "job.star", "--var", "tickets=in.csv")
	j.checkFiles(3)
}
