package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkCheck times check on 5,000 tasks, as a multiple of a bare start of the binary.
func BenchmarkCheck(b *testing.B) {
	folder := b.TempDir()
	binary := filepath.Join(folder, "starflow.exe")
	if out, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for _, tasks := range []struct{ kind, line string }{
		{"handlers", `task(lambda ctx: %d, name = "t%[1]d", max_retries = 1),`},
		{"commands", `task(name = "t%d", run = "echo {{input}} %[1]d"),`},
	} {
		var src strings.Builder
		for i := range 5000 {
			fmt.Fprintf(&src, tasks.line+"\n", i)
		}
		file := filepath.Join(folder, tasks.kind+".star")
		if err := os.WriteFile(file, []byte("main = workflow([\n"+src.String()+"])\n"), 0o600); err != nil {
			b.Fatal(err)
		}
		b.Run(tasks.kind, func(b *testing.B) {
			timed := func(args ...string) time.Duration {
				began := time.Now()
				if out, err := exec.Command(binary, args...).CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, out)
				}
				return time.Since(began)
			}
			var bare, check time.Duration
			for b.Loop() {
				bare += timed("version")
				check += timed("check", file)
			}
			b.ReportMetric(float64(check)/float64(bare), "starts")
		})
	}
}

// TestCheckAcceptsTheManual checks each example of the manual that runs without a failure.
func TestCheckAcceptsTheManual(t *testing.T) {
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("../../scripts")); err != nil {
		t.Fatal(err)
	}
	if out, err := starflowIn(folder, "check", ".").CombinedOutput(); err != nil {
		t.Errorf("scripts/: %v\n%s", err, out)
	}
	for page, text := range manual(t) {
		for _, match := range example.FindAllStringSubmatch(text, -1) {
			if match[1] != "python" {
				continue
			}
			withExample := func(args ...string) ([]byte, error) {
				if err := os.WriteFile(filepath.Join(folder, "example.star"), []byte(match[2]), 0o600); err != nil {
					t.Fatal(err)
				}
				return starflowIn(folder, append(args, "example.star")...).CombinedOutput()
			}
			out, err := withExample("check")
			if err == nil {
				continue
			}
			if _, err := withExample("run", "--mock-llm"); err == nil {
				t.Errorf("%s has an example that runs, but that check refuses:\n%s", page, out)
			}
		}
	}
}
