package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
)

// reportGrowth times each workload through each interface, at two sizes, loading included.
func reportGrowth(wanted *regexp.Regexp, rounds int) {
	check(os.Setenv("BENCH_TOKEN", "a-token-for-the-benchmark"))
	fmt.Print("\n| Work | Size | Go API | CLI, recorded | REPL |\n|---|--:|--:|--:|--:|\n")
	// cell gives the time at the large size, and its ratio to that at a tenth of the size.
	cell := func(name string, large int, prepare func(n int) job) string {
		small := medians(name, large/10, rounds, []job{prepare(large / 10)})[0]
		full := medians(name, large, rounds, []job{prepare(large)})[0]
		return fmt.Sprintf("%s (%.0f×)", brief(full), float64(full)/float64(small))
	}
	for _, w := range workloads {
		if !wanted.MatchString(w.name) {
			continue
		}
		api := cell(w.name, w.large, w.embedded)
		var cli, repl string
		if !w.apiOnly {
			cli = cell(w.name, w.large, w.commandLine)
			repl = cell(w.name, w.large, w.repl)
		}
		if w.memory {
			cli += fmt.Sprintf(", %d MB", watchPeak(commandIn(w.folder(w.large), starflowPath(), "run", "flow.star")))
		}
		fmt.Printf("| %s | %d | %s | %s | %s |\n", w.name, w.large, api, cli, repl)
	}
	if name := "Tasks replayed by a resume"; wanted.MatchString(name) {
		fmt.Printf("| %s | 100000 | | %s | |\n", name, cell(name, 100_000, resume))
	}
	if name := "Runs listed"; wanted.MatchString(name) {
		fmt.Printf("| %s | 10000 | | %s | |\n", name, cell(name, 10_000, listRuns))
	}
}

func (w workload) source(n int) string { return fmt.Sprintf("N = %d\n%s\n%s\n", n, count, w.src) }

func (w workload) folder(n int) string {
	files := []string{"flow.star", w.source(n)}
	if w.files != nil {
		files = append(files, w.files(n)...)
	}
	return folderWith(files...)
}

func (w workload) embedded(n int) job {
	type row struct {
		Name  string   `json:"name"`
		Score int      `json:"score"`
		Tags  []string `json:"tags"`
	}
	options := []starflow.Option{
		starflow.AllowFiles(w.folder(n)),
		starflow.AllowCommands(nil),
		starflow.AllowEnv(os.LookupEnv),
		starflow.Log(func(_, _ string) {}),
		starflow.Func("lookup", func(r row, more int) row { return row{r.Name, r.Score + more, r.Tags} }),
	}
	return counted(func() int {
		prog := must(starflow.Compile("flow.star", w.source(n), options...))
		defer prog.Close()
		result, err := prog.Run(context.Background())
		done, ended := result.Output.(int)
		if !ended { // some workloads go on past failures
			check(err)
		}
		return done
	})
}

func (w workload) commandLine(n int) job {
	folder := w.folder(n)
	program := starflowPath()
	return counted(func() int { return printedNumber(commandIn(folder, program, "run", "flow.star")) })
}

// repl types the script at the prompt, and starts its workflow there.
func (w workload) repl(n int) job {
	folder := w.folder(n)
	program := starflowPath()
	return counted(func() int {
		command := commandIn(folder, program, "repl")
		command.Stdin = strings.NewReader(w.source(n) + `print(main.start()["output"])` + "\n")
		return printedNumber(command)
	})
}

// printedNumber returns 0 if the command prints anything else.
func printedNumber(command *exec.Cmd) int {
	stdout, _ := command.Output()
	n, _ := strconv.Atoi(string(bytes.TrimSpace(stdout)))
	return n
}

func watchPeak(command *exec.Cmd) (megabytes int) {
	check(command.Start())
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	for tick := time.Tick(2 * time.Millisecond); ; {
		select {
		case <-tick:
			megabytes = max(megabytes, peakMegabytes(command.Process.Pid))
		case err := <-ended:
			check(err)
			return megabytes
		}
	}
}

// resume replays n tasks, up to a last one that prints their count and fails every time.
func resume(n int) job {
	w := workload{src: `main = workflow([each(next), lambda ctx: print(ctx.previous_result) or fail("again", False)])`}
	folder := w.folder(n)
	printedNumber(commandIn(folder, starflowPath(), "run", "flow.star"))
	return counted(func() int { return printedNumber(commandIn(folder, starflowPath(), "resume", "last")) })
}

func listRuns(n int) job {
	folder := folderWith()
	store := must(journal.Open(filepath.Join(folder, "state")))
	run := embedded("main = chain(1)", starflow.WithStore(store))()
	for range n {
		run()
	}
	check(store.Close())
	return counted(func() int {
		return bytes.Count(output(commandIn(folder, starflowPath(), "runs", "list", "--limit", "0")), []byte("completed"))
	})
}
