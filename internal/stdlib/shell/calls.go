package shell

import (
	"path"
	"slices"
	"strings"
)

// A use is what a simple command does with its words, as far as they tell.
// Each field holds words as [literal] returns them.
type use struct {
	code      []string // run as shell code, by runner
	runner    string
	readsCode bool     // its input is run as shell code
	remote    []string // joined, and run by another shell
	names     []string // names of variables
	format    string   // printf's
	escaped   []string // where echo -e reads backslashes
	printed   []string // written to its output
	unsplit   []string // where a list must stay one word
}

// useOf examines the words of a simple command.
func useOf(args []string) (u use) {
	for len(args) > 1 && (args[0] == "command" || args[0] == "builtin" || args[0] == "-p" || args[0] == "--") {
		args = args[1:]
	}
	if len(args) == 0 {
		return u
	}
	name, rest := args[0], args[1:]
	switch u.runner = name; name {
	case "eval", "alias", "compgen", "complete":
		u.code = rest
	case "trap":
		u.code = first(withoutDashes(rest))
	case "source", ".":
		u.scriptFile(first(withoutDashes(rest)))
	case "let", "declare", "typeset", "local", "export", "readonly": // only behind command or builtin
		u.code = rest
	case "echo":
		u.printed = rest
		if _, plain := echo(append(slices.Clip(rest), `\`)); !plain {
			u.escaped = rest
		}
	case "printf":
		if u.names = after(rest[:min(2, len(rest))], "-v"); u.names != nil {
			rest = rest[2:]
		}
		u.printed, u.format = rest, strings.Join(first(withoutDashes(rest)), "")
	case "test", "[":
		u.names, u.unsplit = after(rest, "-v"), rest
	case "unset":
		u.names = rest
	case "getopts":
		u.names = first(rest[min(1, len(rest)):])
	case "wait":
		u.names = after(rest, "-p")
	case "read", "mapfile", "readarray":
		u.code = after(rest, "-C")
		for i, arg := range rest {
			if i == 0 || !takesValue(rest[i-1], "dinNptuOcC") {
				u.names = append(u.names, arg)
			}
		}
	default:
		u.program(args)
	}
	return u
}

// program looks for a shell among the words, since any program may run the rest
// of them: env, sudo, xargs, find, docker and many more do.
func (u *use) program(args []string) {
	passesInput := isWrapper(programName(args[0]))
	var replaced []string // what xargs puts its input in place of
	for i, arg := range args {
		rest := args[i+1:]
		before := len(u.code)
		switch name := programName(arg); name {
		case "sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh", "$shell", "$bash":
			u.shell(rest, i == 0 || passesInput)
		case "su", "runuser", "flock", "script", "sg", "nix-shell":
			if i == 0 || passesInput {
				u.code = append(u.code, optionValues(rest, 'c', "--command", "--run")...)
				u.readsCode = u.readsCode || name == "su" && len(u.code) == before
			}
		case "sudo":
			u.readsCode = u.readsCode || passesInput && opensShell(rest)
		case "parallel", "watch":
			if i == 0 || passesInput {
				end := slices.IndexFunc(append(slices.Clip(rest), ":::"), func(arg string) bool { return strings.HasPrefix(arg, ":::") })
				u.remote = append(u.remote, rest[:end]...)
			}
		case "xargs":
			replaced = optionValues(rest, 'I', "--replace")
		case "env":
			own := slices.IndexFunc(rest, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
			if own < 0 {
				own = len(rest) - 1
			}
			u.code = append(u.code, optionValues(rest[:own+1], 'S', "--split-string")...)
		case "cmd", "powershell", "pwsh":
			if at := slices.IndexFunc(rest, func(arg string) bool {
				return slices.Contains([]string{"/c", "/k", "-c", "-command"}, strings.ToLower(arg))
			}); at >= 0 && (i == 0 || passesInput) {
				u.code = append(u.code, rest[at+1:]...)
			}
		case "ssh":
			if i == 0 || passesInput {
				u.ssh(rest)
			}
		}
		if len(u.code) > before {
			u.runner = arg + " -c"
		}
	}
	for _, option := range first(replaced) {
		text := strings.TrimPrefix(strings.TrimPrefix(option, "-I"), "--replace=")
		u.readsCode = u.readsCode || strings.Contains(strings.Join(u.code, " "), text)
	}
}

// opensShell reports whether sudo's arguments ask for a shell, and give it no command.
func opensShell(args []string) (opens bool) {
	for ; len(args) > 0; args = args[1:] {
		option := args[0]
		if !strings.HasPrefix(option, "-") {
			return false
		}
		opens = opens || option == "--login" || option == "--shell" || !strings.HasPrefix(option, "--") && strings.ContainsAny(option, "is")
		if takesValue(option, "ug") && len(args) > 1 {
			args = args[1:]
		}
	}
	return opens
}

// shell examines a shell's arguments. getsInput says that it surely is being run.
func (u *use) shell(args []string, getsInput bool) {
	inline, fromInput := false, false
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], "+")) {
		option := args[0]
		if args = args[1:]; option == "--" || option == "-" {
			break
		}
		if hasMarker(option) && getsInput {
			u.code = append(u.code, option)
		}
		short := !strings.HasPrefix(option, "--")
		inline = inline || short && strings.Contains(option, "c") || option == "--command"
		fromInput = fromInput || short && strings.Contains(option, "s")
		if short && strings.ContainsAny(option, "oO") || option == "--rcfile" || option == "--init-file" {
			args = args[min(1, len(args)):]
		}
	}
	switch {
	case inline:
		u.code = append(u.code, first(args)...)
	case !getsInput:
	case fromInput || len(args) == 0:
		u.readsCode = true
	default:
		u.scriptFile(args[:1])
	}
}

// scriptFile examines the name, if any, of a file that is run as code.
func (u *use) scriptFile(name []string) {
	switch {
	case len(name) == 0:
	case name[0] == "/dev/stdin" || name[0] == "/dev/fd/0":
		u.readsCode = true
	case strings.HasPrefix(name[0], someProcess):
		u.code = append(u.code, name[0])
	}
}

func (u *use) ssh(args []string) {
	for host := false; len(args) > 0; args = args[1:] {
		switch {
		case takesValue(args[0], "BbcDEeFIiJLlmOoPpQRSWw") && len(args) > 1:
			args = args[1:]
		case strings.HasPrefix(args[0], "-"):
		case host || strings.Contains(args[0], " "):
			u.remote = append(u.remote, args...)
			u.readsCode = u.readsCode || slices.ContainsFunc(args, scriptReadsCode)
			return
		default:
			host = true
		}
	}
	u.readsCode = true
}

// scriptReadsCode reports whether text is a script of several words that runs its input as code.
func scriptReadsCode(text string) bool {
	if !strings.Contains(text, " ") || isTooLarge(text) {
		return false
	}
	tree, err := parse(text)
	return err == nil && readsCode(tree, asWritten)
}

// isWrapper reports whether a program is known to run another with its own input.
func isWrapper(name string) bool {
	switch name {
	case "env", "sudo", "doas", "exec", "nohup", "nice", "ionice", "time", "timeout", "setsid", "stdbuf", "xargs",
		"chroot", "unshare", "nsenter", "flock", "busybox", "docker", "podman", "kubectl", "ssh", "sshpass":
		return true
	}
	return false
}

func programName(word string) string {
	return strings.TrimSuffix(strings.ToLower(path.Base(strings.ReplaceAll(word, `\`, "/"))), ".exe")
}

// takesValue reports whether arg is a run of short options that ends in one of letters.
func takesValue(arg, letters string) bool {
	return len(arg) > 1 && arg[0] == '-' && strings.IndexAny(arg, letters) == len(arg)-1
}

// optionValues returns the values of an option, joined to it or not.
func optionValues(args []string, short rune, long ...string) (values []string) {
	for i, arg := range args {
		name, _, joined := strings.Cut(arg, "=")
		switch {
		case takesValue(arg, string(short)) && arg[1] != '-', slices.Contains(long, arg):
			values = append(values, first(args[i+1:])...)
		case joined && slices.Contains(long, name), strings.HasPrefix(arg, "-"+string(short)):
			values = append(values, arg)
		}
	}
	return values
}

func first(args []string) []string { return args[:min(1, len(args)):min(1, len(args))] }

// after returns the words that follow option.
func after(args []string, option string) (found []string) {
	for i, arg := range args {
		if arg == option {
			found = append(found, first(args[i+1:])...)
		}
	}
	return found
}

func withoutDashes(args []string) []string {
	if len(args) > 0 && args[0] == "--" {
		return args[1:]
	}
	return args
}
