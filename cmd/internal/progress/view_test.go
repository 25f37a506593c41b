package progress

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// A terminal obeys the codes that a screen uses. Text replaces the rest of its line.
type terminal struct {
	mu    sync.Mutex
	lines []string
	row   int
	start bool // the cursor was sent back to the first column
}

var token = regexp.MustCompile("\x1b\\[[?0-9]*[A-Za-z]|[^\x1b\r\n]+|[\x1b\r\n]")

func (t *terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, piece := range token.FindAllString(string(p), -1) {
		for len(t.lines) <= t.row {
			t.lines = append(t.lines, "")
		}
		switch piece {
		case "\n":
			t.row = t.row + 1
			t.start = true
		case "\r":
			t.start = true
		case "\x1b[A":
			t.row--
		case "\x1b[K":
			t.lines[t.row] = ""
		case "\x1b[J":
			t.lines = t.lines[:t.row]
		case "\x1b[?7l", "\x1b[?7h":
		default:
			if t.start {
				t.lines[t.row], t.start = "", false
			}
			t.lines[t.row] += piece
		}
	}
	return len(p), nil
}

func (t *terminal) shows(test *testing.T, want string) {
	test.Helper()
	synctest.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	if got := strings.TrimSpace(strings.Join(t.lines, "\n")); got != strings.TrimSpace(want) {
		test.Errorf("the terminal shows\n%s\nwant\n%s", got, want)
	}
}

// show starts src in a view that is columns wide, or for 0 one that cannot redraw.
func show(t *testing.T, columns int, src string) (_ *terminal, _ *View, finish func()) {
	out := &terminal{}
	screen := &tty.Screen{Out: out}
	if columns > 0 {
		screen.Size = func() (int, int) { return columns, 24 }
	}
	view := New(screen)
	prog, err := starflow.Compile("flow.star", src, append(view.Options(), starflow.Print(func(line string) {
		view.Aside(false, func() { fmt.Fprintln(out, line) })
	}))...)
	if err != nil {
		t.Fatal(err)
	}
	run := prog.Start(t.Context())
	return out, view, func() {
		result, _ := run.Wait()
		view.Summarise(result)
	}
}

const busy = `
def fetch(ctx):
    time.sleep(0.99)

def push(ctx):
    if ctx.attempt == 1:
        fail("the remote end hung up\nunexpectedly\x1b[2J")

def chat(ctx):
    time.sleep(1.05)
    print("printed")

main = workflow([parallel([loop(fetch, over = range(10), name = "rows"), task(push, retry_delay = 6), chat], name = "all")])
`

const busyPast = `
retry   all/push in 6s, attempt 2 of 4: the remote end hung up unexpectedly\x1b[2J
printed
done    all/chat (1s)
`

func TestLiveView(t *testing.T) {
	for columns, rows := range map[int]string{
		80: `
all/rows ██████████░░░░░░░░░░░░░░░ 4/10, 1.0/s, 6s left
↻ all/push try 2/4 in 2s: the remote end hung up unexpectedly\x1b[2J
⠋ all/rows[4]/fetch 0s`,
		40: `
all/rows ███████████░░░░░░░░░░░░░░░░░░
  4/10, 1.0/s, 6s left
↻ all/push try 2/4 in 2s
  the remote end hung up unexpectedly\…
⠋ all/rows[4]/fetch 0s`,
	} {
		synctest.Test(t, func(t *testing.T) {
			out, _, finish := show(t, columns, busy)
			time.Sleep(4050 * time.Millisecond)
			out.shows(t, busyPast+rows)
			finish()
			out.shows(t, busyPast+`done    all/push (6s, 2 attempts)
done    all/rows (10 items, 9.9s)
completed: 12 tasks done, 9.9s`)
		})
	}
}

func TestPauseAndOtherWriters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, view, finish := show(t, 80, `main = workflow([task(lambda ctx: time.sleep(n), name = "nap") for n in (1, 1)])`)
		time.Sleep(450 * time.Millisecond)
		fmt.Fprintln(out, "from a pipe")
		time.Sleep(100 * time.Millisecond)
		out.shows(t, "from a pipe\n\n⠴ nap 0s")
		resume := view.Pause()
		fmt.Fprint(out, "go on? ")
		time.Sleep(time.Second)
		out.shows(t, "from a pipe\ngo on?")
		fmt.Fprintln(out, "yes")
		resume()
		finish()
		out.shows(t, "from a pipe\ngo on? yes\ndone    nap (1s)\ndone    nap#2 (1s)\ncompleted: 2 tasks done, 2s")
	})
}

func TestPlainLinesGrowRarer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, _, finish := show(t, 0, `
def work(ctx):
    time.sleep(0.0199)
    if ctx.variables["item"] >= 990:
        fail("bad row", False)

def save(ctx):
    time.sleep(40)
    fail("disk full", False)

main = workflow([loop(task(work, on_error = "continue"), over = range(1000)), save])
`)
		finish()
		out.shows(t, `
running loop (100/1,000, 50/s, 18s left)
running loop (301/1,000, 50/s, 14s left)
running loop (904/1,000, 50/s, 2s left)
failed  loop[990]/work: bad row
failed  loop[991]/work: bad row
failed  loop[992]/work: bad row
failed  loop[993]/work: bad row
failed  loop[994]/work: bad row
failed  loop/work: more of these follow, and are not shown
failed  loop (1,000 items, 10 failed, 19s)
running save (34s)
failed  save (40s): disk full
error: flow.star:9:9: disk full
  9 |     fail("disk full", False)
    |         ^
  step: save
error: flow.star:5:13: bad row
  5 |         fail("bad row", False)
    |             ^
  step: loop[990]/work
  and 9 more failures of loop/work like it
failed: halted at save (990 tasks done, 11 failed, 59s)`)
	})
}
