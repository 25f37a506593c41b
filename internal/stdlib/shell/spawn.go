package shell

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/process"
)

// The shell's exit codes for a program that did not start.
const (
	cannotExecute = 126
	notFound      = 127
)

// spawn runs one program. One that cannot start is reported as a shell would:
// on stderr, and by the exit code.
func (j *job) spawn(argv []string, env environ, dir string, std streams) (code int, err error) {
	path := findProgram(argv[0], env, dir)
	if path == "" {
		fmt.Fprintf(std[2], "%s: command not found\n", argv[0])
		return notFound, nil
	}
	code, err = j.group.Run(path, argv, &os.ProcAttr{Dir: dir, Env: env, Files: std[:]})
	switch {
	case err == nil, errors.Is(err, process.ErrStopped):
		return code, err
	case errors.Is(err, syscall.ENOEXEC):
		return j.bash("a script with no #! line", append([]string{"--", path}, argv[1:]...), env, dir, std[:])
	case errors.Is(err, syscall.E2BIG):
		fmt.Fprintf(std[2], "%s: the arguments or the environment are too long for this system; pass large values through stdin\n", argv[0])
		return cannotExecute, nil
	}
	fmt.Fprintf(std[2], "%s: %v\n", argv[0], withoutPath(err))
	if errors.Is(err, fs.ErrNotExist) {
		return notFound, nil
	}
	return cannotExecute, nil
}

// findProgram returns the file that bash would try to start for name, or "".
// Starting it tells what is wrong with it.
func findProgram(name string, env environ, dir string) (path string) {
	if onWindows { // elsewhere this lookup would take "link/.." for "."
		if path, err := interp.LookPathDir(dir, env, name); err == nil {
			return path
		}
	}
	if strings.ContainsAny(name, "/"+string(filepath.Separator)) {
		return inDir(dir, name)
	} else if onWindows {
		return ""
	}
	for folder := range strings.SplitSeq(env.Get("PATH").Str, ":") {
		if home := env.Get("HOME"); home.Set && (folder == "~" || strings.HasPrefix(folder, "~/")) {
			folder = home.Str + folder[1:]
		}
		file := inDir(dir, cmp.Or(folder, ".")+"/"+name)
		if info, err := os.Stat(file); err != nil || info.IsDir() {
			continue
		}
		if _, err := exec.LookPath(file); err == nil {
			return file
		}
		path = cmp.Or(path, file)
	}
	return path
}

// inDir resolves name against dir. It leaves ".." alone, which may follow a symbolic link.
func inDir(dir, name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return dir + string(filepath.Separator) + name
}

func withoutPath(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return inner.Err
	}
	return err
}

// bash runs bash with args. need says what it is needed for.
func (j *job) bash(need string, args []string, env environ, dir string, files []*os.File) (int, error) {
	path, err := findBash()
	if err != nil {
		return 0, engine.Fail(engine.Permanent, fmt.Errorf("the command needs bash for %s, and bash is not installed or not on PATH", need))
	}
	return j.group.Run(path, slices.Concat([]string{"bash", "--norc"}, args), &os.ProcAttr{Dir: dir, Env: env, Files: files})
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

// longestArgument is a safe size for a script that is passed as an argument.
const longestArgument = 4 << 10

// runBash gives the whole script to bash. Values travel in a private file, so
// that they have no size limit and show in no list of processes or environment.
func (j *job) runBash(std streams, need string) (int, error) {
	source, files := j.script.source, std[:]
	if len(j.values) > 0 || len(source) > longestArgument || onWindows {
		var setup []byte
		for i, v := range j.values {
			setup = appendAssignment(setup, slotName(i), v)
		}
		if len(source) > longestArgument || onWindows {
			setup = appendAssignment(setup, slotPrefix, expand.Variable{Str: source})
			source = `eval "$` + slotPrefix + `"`
		}
		file, err := os.CreateTemp("", "starflow-")
		if err != nil {
			return 0, fmt.Errorf("cannot pass values to bash: %w", err)
		}
		load := ". /dev/fd/3; exec 3<&-; "
		if onWindows {
			load = ". " + string(appendQuoted(nil, filepath.ToSlash(file.Name()))) + "; "
			defer os.Remove(file.Name())
		} else {
			os.Remove(file.Name())
			files = append(files, file)
		}
		defer file.Close()
		if _, err := file.WriteAt(setup, 0); err != nil {
			return 0, fmt.Errorf("cannot pass values to bash: %w", err)
		}
		source = load + source // on the script's first line, to keep the numbers in bash's messages
	}
	return j.bash(need, []string{"-e", "-o", "pipefail", "-c", "--", source}, j.env, j.dir, files)
}

func appendAssignment(buf []byte, name string, v expand.Variable) []byte {
	// An outer run's variable of this name would otherwise make this one exported.
	buf = append(buf, "unset "+name+"; "+name+"="...)
	if v.Kind != expand.Indexed {
		return append(appendQuoted(buf, v.Str), '\n')
	}
	buf = append(buf, '(')
	for _, element := range v.List {
		buf = append(appendQuoted(buf, element), ' ')
	}
	return append(buf, ")\n"...)
}

// appendQuoted writes text as $'…' in plain ASCII, which no locale reads differently.
func appendQuoted(buf []byte, text string) []byte {
	const hex = "0123456789abcdef"
	buf = append(buf, "$'"...)
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '\'' || c == '\\' {
			buf = append(buf, '\\', 'x', hex[c>>4], hex[c&15])
		} else {
			buf = append(buf, c)
		}
	}
	return append(buf, '\'')
}
