package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/interp"
)

// builtinMark starts the name of a builtin that is rerouted past the
// interpreter's own. No argument can hold it.
const builtinMark = "\x00"

// interpret runs a script of the portable subset in this process.
func (j *job) interpret(ctx context.Context, plan *plan, std streams) (int, error) {
	start := scope{j.env, j.values}
	runner, err := interp.New(
		interp.Env(start),
		func(r *interp.Runner) error { r.Dir = j.dir; return nil }, // already checked
		interp.Params("-e", "-o", "pipefail"),
		interp.StdIO(std[0], std[1], std[2]),
		interp.CallHandler(reroute),
		interp.OpenHandler(open),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc {
			return func(ctx context.Context, args []string) error { return j.call(ctx, plan, start, args) }
		}),
	)
	if err != nil {
		return 0, err
	}
	err = runner.Run(ctx, plan.tree)
	if status, ok := errors.AsType[interp.ExitStatus](err); ok {
		return int(status), nil
	}
	return 0, err
}

// reroute keeps the interpreter from running builtins in which it differs from bash.
func reroute(ctx context.Context, args []string) ([]string, error) {
	switch name := args[0]; {
	case isStateless(name):
		return append([]string{builtinMark + name}, args[1:]...), nil
	case name == "cd" && len(args) == 2 && !strings.HasPrefix(args[1], "-"):
		at := interp.HandlerCtx(ctx)
		target, err := cdTarget(at.Dir, args[1])
		if err != nil {
			fmt.Fprintf(at.Stderr, "cd: %s: %v\n", args[1], withoutPath(err))
			return []string{"false"}, nil
		}
		return []string{name, target}, nil
	case name == "true", name == "false", name == ":":
	case name == "exit" && (len(args) == 1 || len(args) == 2 && isExitCode(args[1])):
	case interp.IsBuiltin(name):
		return nil, fmt.Errorf("the builtin %s cannot take its name or options from a placeholder or a variable", name)
	}
	return args, nil
}

// cdTarget returns where cd goes from dir. As in bash, ".." drops the name before
// it only if that is a folder and the outcome is one; otherwise links are followed.
func cdTarget(dir, name string) (string, error) {
	if onWindows || !strings.Contains(name, "..") {
		return name, nil
	}
	isFolder := func(path string) bool {
		info, err := os.Stat(filepath.Clean(path))
		return err == nil && info.IsDir()
	}
	path := inDir(dir, name)
	sound := isFolder(path)
	for at := len(path) - len(name); sound && at < len(path); at++ {
		if strings.HasPrefix(path[at:], "/..") && (at+3 == len(path) || path[at+3] == '/') {
			sound = isFolder(path[:at+1])
		}
	}
	if sound {
		return name, nil
	}
	return filepath.EvalSymlinks(path)
}

// call runs a program, or a rerouted builtin.
func (j *job) call(ctx context.Context, plan *plan, start scope, args []string) (err error) {
	at := interp.HandlerCtx(ctx)
	std := streams{fileOf(at.Stdin), fileOf(at.Stdout), fileOf(at.Stderr)}
	if plan.middles[at.Pos] {
		defer std[1].Close() // the interpreter would hold it open until all earlier stages end
	}
	name, isBuiltin := strings.CutPrefix(args[0], builtinMark)
	code, done := 0, false
	if isBuiltin {
		code, done = runBuiltin(name, args[1:], at.Dir, std)
	}
	switch {
	case done:
	case isBuiltin:
		args = append([]string{"-c", `builtin "$@"`, "bash", name}, args[1:]...)
		code, err = j.bash("this use of "+name, args, start.childOf(at.Env, at.Dir), at.Dir, std[:])
	default:
		code, err = j.spawn(args, start.childOf(at.Env, at.Dir), at.Dir, std)
	}
	if err != nil || code == 0 {
		return err
	}
	if code > 255 { // on Windows; it must not wrap round to success
		code = 255
	}
	return interp.ExitStatus(code)
}

// A redirection is a file that the interpreter writes to.
type redirection struct {
	*os.File
	close func() error
}

func (r redirection) Close() error { return r.close() }

// fileOf returns the file behind a stream; the portable subset makes no other kind.
func fileOf(stream any) *os.File {
	if r, ok := stream.(redirection); ok {
		return r.File
	}
	return stream.(*os.File)
}

// open opens a redirection's file. The names of the standard streams mean the
// command's, not this process's.
func open(ctx context.Context, name string, flag int, _ os.FileMode) (io.ReadWriteCloser, error) {
	at := interp.HandlerCtx(ctx)
	leaveOpen := func() error { return nil }
	switch name {
	case "/dev/null":
		return os.OpenFile(os.DevNull, flag&^(os.O_TRUNC|os.O_CREATE), 0)
	case "/dev/stdin", "/dev/fd/0":
		if flag == os.O_RDONLY && !onWindows {
			// The interpreter copies from anything but a file, and so takes more than is read.
			if file, err := os.Open(fmt.Sprintf("/dev/fd/%d", fileOf(at.Stdin).Fd())); err == nil {
				return file, nil
			}
		}
		return redirection{fileOf(at.Stdin), leaveOpen}, nil
	case "/dev/stdout", "/dev/fd/1":
		return redirection{fileOf(at.Stdout), leaveOpen}, nil
	case "/dev/stderr", "/dev/fd/2":
		return redirection{fileOf(at.Stderr), leaveOpen}, nil
	}
	if strings.HasPrefix(name, "/dev/fd/") || strings.HasPrefix(name, "/proc/self/") || name == "/dev/tty" {
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.EBADF}
	}
	path := inDir(at.Dir, name)
	if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return openNamedPipe(ctx, path, flag)
	}
	file, err := os.OpenFile(path, flag, 0o666)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: withoutPath(err)}
	}
	return file, nil
}

// openNamedPipe opens a pipe, whose opening and writing wait for another process.
// Cancellation ends both waits.
func openNamedPipe(ctx context.Context, path string, flag int) (io.ReadWriteCloser, error) {
	opened := make(chan struct{})
	defer close(opened)
	defer context.AfterFunc(ctx, func() {
		if otherEnd, err := os.OpenFile(path, os.O_RDWR, 0); err == nil {
			<-opened
			otherEnd.Close()
		}
	})()
	file, err := os.OpenFile(path, flag, 0)
	if err != nil || flag == os.O_RDONLY {
		return file, err
	}
	unwatch := context.AfterFunc(ctx, func() { file.Close() })
	return redirection{file, func() error { unwatch(); return file.Close() }}, nil
}
