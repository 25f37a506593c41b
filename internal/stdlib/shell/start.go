package shell

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/process"
)

// builtins are the names that bash runs itself, though a program may share one.
const builtins = ". : [ alias bg bind break builtin caller cd command compgen complete compopt continue declare dirs " +
	"disown echo enable eval exec exit export false fc fg getopts hash help history jobs kill let local logout mapfile " +
	"popd printf pushd pwd read readarray readonly return set shift shopt source suspend test times trap true type " +
	"typeset ulimit umask unalias unset wait"

// A startError is a program's failure to start, which counts as a shell's would:
// it is a line on stderr, and an exit code.
type startError struct {
	message string
	code    int
}

func (e *startError) Error() string { return e.message }

// start starts the job's process. If the system has no room for one, it waits until there is.
func (j *job) start(ctx context.Context, withInput bool) (*process.Process, error) {
	spec := process.Spec{Dir: j.dir, Env: j.env, Input: withInput}
	child, err := process.WhenRoom(ctx, func() (*process.Process, error) {
		if j.command.script == "" {
			return j.startProgram(spec)
		}
		if j.command.direct && !j.needsBash() {
			if child, err := j.startProgram(spec); err == nil {
				return child, nil
			}
			// Nothing has run, and bash either finds a way or says what is wrong.
		}
		return j.startScript(spec)
	})
	switch {
	case errors.Is(err, syscall.E2BIG):
		const message = "the arguments or the environment are too long for this system; pass large values through stdin"
		return nil, &startError{message, 126}
	case process.IsShortage(err):
		return nil, engine.Fail(engine.Transient, fmt.Errorf("cannot start the command: %w", err))
	}
	return child, err
}

// needsBash reports whether bash would do more for a simple command than to start its program.
func (j *job) needsBash() bool {
	return len(j.words) == 0 || isOneOf(j.words[0], builtins) || strings.Contains(j.env.get("PATH"), "~") && !onWindows ||
		j.env.index("BASH_ENV") >= 0 || j.env.index("BASH_FUNC_"+j.words[0]+"%%") >= 0
}

// startProgram starts the program that the job's words name.
func (j *job) startProgram(spec process.Spec) (*process.Process, error) {
	name := j.words[0]
	spec.Path = j.findProgram(name)
	spec.Args = j.words
	if spec.Path == "" {
		return nil, &startError{name + ": command not found", 127}
	}
	child, err := process.Start(spec)
	switch {
	case err == nil, process.IsShortage(err), errors.Is(err, syscall.E2BIG):
		return child, err
	case errors.Is(err, syscall.ENOEXEC): // It is a script with no #! line.
		return j.startBash(spec, append([]string{"--", spec.Path}, j.words[1:]...)...)
	case errors.Is(err, fs.ErrNotExist):
		return nil, &startError{name + ": no such file or directory", 127}
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return nil, &startError{name + ": " + err.Error(), 126}
}

// findProgram returns the file to start for name, from the job's PATH and folder, or "".
func (j *job) findProgram(name string) string {
	// Paths are not cleaned, because ".." may follow a symbolic link.
	const separator = string(filepath.Separator)
	hasFolder := strings.ContainsAny(name, "/"+separator)
	folders := filepath.SplitList(j.env.get("PATH"))
	if hasFolder {
		folders = []string{""}
	}
	for _, folder := range folders {
		file := name
		if folder != "" {
			file = folder + separator + name
		}
		if !filepath.IsAbs(file) {
			file = j.dir + separator + file
		}
		if path, err := exec.LookPath(file); err == nil {
			return path
		}
		if hasFolder {
			return file // Starting it tells what is wrong with it.
		}
	}
	return ""
}

// longestArgument is a safe size for a script that is passed as an argument.
const longestArgument = 4 << 10

// startScript gives the script to bash. Values travel in a private file, so that
// they have no size limit, and show in no list of processes and in no environment.
func (j *job) startScript(spec process.Spec) (*process.Process, error) {
	source := j.command.script
	var setup []byte
	for i, texts := range j.values {
		setup = appendAssignment(setup, slotName(i), texts)
	}
	if len(source) > longestArgument || onWindows {
		setup = appendAssignment(setup, slotPrefix, []string{source})
		source = `eval "$` + slotPrefix + `"`
	}
	if setup != nil {
		file, err := os.CreateTemp("", "starflow-")
		if err != nil {
			return nil, fmt.Errorf("cannot pass values to bash: %w", err)
		}
		defer file.Close()
		// The loading shares the script's first line, which keeps the numbers in bash's messages.
		if onWindows {
			j.valuesFile = file.Name()
			source = ". " + string(appendQuoted(nil, filepath.ToSlash(file.Name()))) + "; " + source
		} else {
			os.Remove(file.Name())
			spec.Extra = file
			source = ". /dev/fd/3; exec 3<&-; " + source
		}
		if _, err := file.WriteAt(setup, 0); err != nil {
			return nil, fmt.Errorf("cannot pass values to bash: %w", err)
		}
	}
	return j.startBash(spec, "-e", "-o", "pipefail", "-c", "--", source)
}

func (j *job) startBash(spec process.Spec, args ...string) (*process.Process, error) {
	path, err := findBash()
	if err != nil {
		const message = "the command needs bash, which is not installed or not on PATH; " +
			"only a list of arguments, or one program and its arguments, runs without it"
		return nil, engine.Fail(engine.Permanent, errors.New(message))
	}
	spec.Path = path
	spec.Args = append([]string{"bash", "--norc"}, args...)
	return process.Start(spec)
}

// findBash looks on the host's PATH, since a task may have set its own.
func findBash() (string, error) {
	if !onWindows {
		return exec.LookPath("bash")
	}
	// The bash.exe on PATH is usually WSL's, which sees other files and programs.
	git, err := exec.LookPath("git")
	if err != nil {
		return "", err
	}
	root := filepath.Dir(filepath.Dir(git))
	if path, err := exec.LookPath(filepath.Join(root, "bin", "bash.exe")); err == nil {
		return path, nil
	}
	return exec.LookPath(filepath.Join(filepath.Dir(root), "bin", "bash.exe"))
}

// appendAssignment sets an array, which bash never exports, and whose name alone gives its first element.
func appendAssignment(buf []byte, name string, texts []string) []byte {
	buf = append(buf, name+"=("...)
	for _, text := range texts {
		buf = append(appendQuoted(buf, text), ' ')
	}
	return append(buf, ")\n"...)
}

// appendQuoted writes text as $'…' in plain ASCII, which no locale reads differently.
func appendQuoted(buf []byte, text string) []byte {
	const hex = "0123456789abcdef"
	buf = append(buf, "$'"...)
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			buf = append(buf, '\\', 'x', hex[c>>4], hex[c&15])
		} else {
			buf = append(buf, c)
		}
	}
	return append(buf, '\'')
}
