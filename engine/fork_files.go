package engine

import (
	"fmt"

	"go.starlark.net/starlark"
)

// A WrittenFile is an output file, and the task that wrote it.
type WrittenFile struct {
	Name string // a clean path
	By   Path
}

// A fileWriter is the last of a fork's branches to have written a file.
type fileWriter struct {
	branch int
	task   Path
}

// noteFile remembers the outcome of a task's write, if a branch that runs beside
// the task could write the same file.
func (s *strand) noteFile(step *Step, written starlark.Value) {
	name, ok := written.(starlark.String)
	if !ok || s.run.version < UndoVersion {
		return
	}
	for above := step.Parent; above != nil; above = above.Parent {
		if above.Fork != nil && above.Fork.Concurrent {
			s.Files = append(s.Files, WrittenFile{Name: string(name), By: s.path(step)})
			return
		}
	}
}

// checkFiles fails the fork if the branch that w has run wrote a file that a
// concurrent branch wrote too. It does not matter which of them ran first.
func (f *fork) checkFiles(w *worker) {
	if !f.step.Fork.Concurrent {
		return
	}
	if f.writers == nil {
		f.writers = map[string]fileWriter{}
	}
	for _, file := range w.Files {
		earlier, written := f.writers[file.Name]
		if written && f.failure == nil && !f.follows(w.branch.index, earlier.branch) {
			f.failure = sharedFile(file.Name, earlier.task.String(), file.By.String())
		}
		f.writers[file.Name] = fileWriter{branch: w.branch.index, task: file.By}
	}
}

// follows reports whether a branch of a concurrent fork is, or must wait for, another.
func (f *fork) follows(branch, other int) bool {
	if branch == other || f.board == nil {
		return branch == other
	}
	f.board.mu.Lock()
	defer f.board.mu.Unlock()
	return f.board.dependsOn(branch, other)
}

func sharedFile(name, one, other string) *Failure {
	return &Failure{
		Kind: Permanent,
		Message: fmt.Sprintf("the concurrent tasks %s and %s both have the output_file %q, so an output would be lost",
			min(one, other), max(one, other), name),
		Hint: "give each a file of its own, with {{loop_index}} or a part of the item in the path",
	}
}
