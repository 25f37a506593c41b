package shell

import (
	"path"
	"slices"
	"strings"
)

// A language tells where some programs take code. Each list is separated by spaces.
type language struct {
	programs string
	code     string // These options take code.
	file     string // These say that the code is elsewhere.
	valued   string // These take some other value.
	operands operands
	// codeEndsOptions says that all the words after the code are its arguments.
	codeEndsOptions bool
	// inputLetter is a short option that makes the program run its input, whatever its operands are.
	inputLetter string
	// input says that the program runs its input if it is given no other code.
	input bool
	// shell says that the code is a shell's, in which every placeholder is refused.
	shell bool
	// advice shows how to pass a value safely.
	advice string
}

// operands is the meaning of the words that are no options.
type operands uint8

const (
	plainOperands  operands = iota // None is code, and options may follow them.
	scriptFirst                    // The first names a script, and the rest are its arguments.
	codeFirst                      // The first is code, unless an option gave some.
	codeAfterFirst                 // All but the first are code.
	commandLine                    // They are joined, and run by a shell.
)

const inEnv = `pass it in env, as in env = {"VALUE": "{{…}}"}, and write `

var (
	// bash is the language of eval and trap, and of a shell's input.
	bash = language{shell: true, advice: inEnv + `"$VALUE" in the code`}

	languages = []language{
		{
			programs: "sh bash dash ash zsh ksh mksh fish csh tcsh $shell $bash",
			code:     "-c --command", valued: "-o -O +o +O --rcfile --init-file",
			operands: scriptFirst, codeEndsOptions: true, inputLetter: "s", input: true, shell: true,
			advice: `pass it as an argument, as in sh -c 'echo "$1"' sh {{…}}`,
		}, {
			programs: "su", code: "-c --command", input: true, shell: true,
			advice: `pass it as an argument, as in su -c 'echo "$1"' -- USER sh {{…}}`,
		}, {
			programs: "runuser flock script sg nix-shell", code: "-c --command --run", shell: true, advice: bash.advice,
		}, {
			programs: "env", code: "-S --split-string", valued: "-u -C", operands: scriptFirst, shell: true,
			advice: "pass it as an argument of its own",
		}, {
			programs: "sudo", file: "-v", valued: "-u -g -p", operands: scriptFirst, input: true, shell: true,
		}, {
			programs: "ssh", valued: "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w",
			operands: commandLine, input: true,
			advice: inEnv + `ssh HOST "ls $(printf %q "$VALUE")", or send it through stdin`,
		}, {
			programs: "watch", operands: commandLine, advice: inEnv + `watch 'ls "$VALUE"'`,
		}, {
			programs: "parallel", operands: commandLine, advice: "pass it as an argument, as in parallel ls ::: {{…}}",
		}, {
			programs: "python pypy", code: "-c", file: "-m", valued: "-W -X",
			operands: scriptFirst, codeEndsOptions: true, input: true,
			advice: `pass it as an argument, as in python3 -c 'import sys; print(sys.argv[1])' {{…}}`,
		}, {
			programs: "node nodejs", code: "-e -p --eval --print", valued: "-r -C --require --import --input-type",
			operands: scriptFirst, input: true,
			advice: `pass it as an argument, as in node -e 'console.log(process.argv[1])' -- {{…}}`,
		}, {
			programs: "perl", code: "-e -E", valued: "-I -M -m", operands: scriptFirst, input: true,
			advice: `pass it as an argument, as in perl -e 'print $ARGV[0]' -- {{…}}`,
		}, {
			programs: "ruby", code: "-e", valued: "-I -r -C -E", operands: scriptFirst, input: true,
			advice: `pass it as an argument, as in ruby -e 'puts ARGV[0]' -- {{…}}`,
		}, {
			programs: "awk gawk mawk nawk", code: "-e --source", file: "-f -E --file --exec",
			valued: "-F -v -i -l -W --assign --field-separator --include --load", operands: codeFirst,
			advice: inEnv + `awk 'BEGIN { print ENVIRON["VALUE"] }'`,
		}, {
			programs: "psql", code: "-c --command", file: "-f --file",
			valued: "-d -h -p -U -v -o -F -P -R -L -T", input: true,
			advice: `pass it as an argument, as in psql -v value={{…}} <<< "SELECT :'value'"`,
		}, {
			programs: "mysql mariadb", code: "-e --execute --init-command", valued: "-D -h -P -p -S -u", input: true,
			advice: inEnv + `mysql -e "SELECT FROM_BASE64('$(printf %s "$VALUE" | base64)')"`,
		}, {
			programs: "sqlite", code: "-cmd --cmd", valued: "-init -separator -newline -nullvalue -vfs",
			operands: codeAfterFirst, input: true,
			advice: `pass it in a file, as in printf %s {{…}} > value; ` +
				`sqlite3 DB "SELECT CAST(readfile('value') AS TEXT)"`,
		},
	}
)

const (
	// wrappers run a program that is among their arguments.
	wrappers = "env sudo doas exec nohup nice ionice time timeout setsid stdbuf xargs find chroot unshare nsenter " +
		"flock runuser busybox docker podman kubectl ssh sshpass"
	// textTools take their arguments as text, even those that look like a command.
	textTools = "echo printf grep egrep fgrep zgrep pgrep pkill rg ag wc ls head tail cut ps"
)

// A use is one program's use of some words, or of its input, as code.
type use struct {
	*language
	name       string
	words      []string // These hold the code.
	readsInput bool
}

// usesOf finds the code among the words of a simple command. An option such as
// python's -c gives itself away after any program, since any may run the rest of
// its words. Other code is looked for only in the first program, unless wrapped is set.
func usesOf(words []string, wrapped bool) []use {
	words = words[prefixLength(words):]
	if len(words) == 0 {
		return nil
	}
	if u, ok := builtinUse(words[0], words[1:]); ok {
		return []use{u}
	}
	wrapped = wrapped || isOneOf(programName(words[0]), wrappers)
	var uses []use
	inText := false
	for i, word := range words {
		name := programName(word)
		inText = isOneOf(name, textTools) || inText && !strings.HasPrefix(word, "-exec")
		at := slices.IndexFunc(languages, func(l language) bool { return isOneOf(name, l.programs) })
		if inText || at < 0 && !isOneOf(name, "cmd powershell pwsh") {
			continue
		}
		u := windowsUse(word, words[i+1:])
		if at >= 0 {
			u = languages[at].useOf(word, words[i+1:])
		}
		if i > 0 && !wrapped {
			u.readsInput = false
			if u.operands != scriptFirst && (u.operands != plainOperands || u.shell) {
				continue
			}
		}
		u.readsInput = u.readsInput || splicesInput(words[:i], u.words)
		uses = append(uses, u)
	}
	return uses
}

// programName returns a program's name without its folder, its version and ".exe".
func programName(word string) string {
	name := strings.ToLower(path.Base(strings.ReplaceAll(word, `\`, "/")))
	return strings.TrimRight(strings.TrimSuffix(name, ".exe"), "0123456789.")
}

// builtinUse covers the builtins of bash that run code.
func builtinUse(name string, args []string) (use, bool) {
	u := use{language: &bash, name: name}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	switch {
	case isOneOf(name, "eval alias compgen complete let declare typeset local export readonly"):
		u.words = args // The parser gives let and declare as a call only behind command or builtin.
	case name == "trap" && len(args) > 0:
		u.words = args[:1]
	case isOneOf(name, "source .") && len(args) > 0:
		u.runScript(args[0])
	}
	return u, u.words != nil || u.readsInput
}

// windowsUse covers the shells of Windows, which run all that follows their option.
func windowsUse(name string, args []string) use {
	u := use{language: &bash, name: name}
	at := slices.IndexFunc(args, func(arg string) bool { return isOneOf(strings.ToLower(arg), "/c /k -c -command") })
	if at >= 0 {
		u.words = args[at+1:]
	}
	return u
}

// runScript notes that the program runs the file of that name.
func (u *use) runScript(file string) {
	u.readsInput = isOneOf(file, "- /dev/stdin /dev/fd/0")
	if strings.HasPrefix(file, "<(") {
		u.words = append(u.words, file)
	}
}

// useOf finds the code among the arguments of one of the language's programs.
func (l *language) useOf(name string, args []string) use {
	u := use{language: l, name: name, readsInput: l.input}
	operands, hasCode := u.readOptions(args)
	switch {
	case l.operands == commandLine:
		end := slices.IndexFunc(operands, func(arg string) bool { return strings.HasPrefix(arg, ":::") })
		if end >= 0 {
			operands = operands[:end]
		}
		u.words = operands
		u.readsInput = l.input && len(operands) <= 1 && !strings.Contains(strings.Join(operands, ""), " ")
	case l.operands == codeAfterFirst && len(operands) > 1:
		u.words = append(u.words, operands[1:]...)
		u.readsInput = false
	case hasCode || len(operands) == 0:
	case l.operands == codeFirst:
		u.words = operands[:1]
	case l.operands == scriptFirst && l.input:
		u.runScript(operands[0])
	}
	return u
}

// readOptions notes the code that options give, and returns the operands.
func (u *use) readOptions(args []string) (operands []string, hasCode bool) {
	program := u.name
	var awaiting string // This is the option whose value is the next word.
	for i, arg := range args {
		isOption := len(arg) > 1 && strings.ContainsAny(arg[:1], "-+")
		switch {
		case isOneOf(awaiting, u.code):
			u.words = append(u.words, arg)
			if !isOption || strings.ContainsAny(arg, " \n"+markerStart) {
				awaiting = ""
			}
			if awaiting == "" && u.codeEndsOptions {
				return nil, true
			}
		case isOption:
			option, value := u.splitOption(arg)
			awaiting = ""
			if isOneOf(option, u.code) {
				u.name = program + " " + option
				u.words = append(u.words, arg)
			}
			hasCode = hasCode || arg[1] != '-' && strings.ContainsAny(arg, u.inputLetter)
			if isOneOf(option, u.code+" "+u.file) {
				hasCode = true
				u.readsInput = false
			}
			// In sh -ce and node -pe, more options follow the one that takes code.
			if value == "" || isOneOf(option, u.code) && strings.Trim(value, letters) == "" {
				awaiting = option
			}
		case isOneOf(awaiting, u.file) && u.operands == scriptFirst:
			return nil, true
		case isOneOf(awaiting, u.file):
			u.runScript(arg)
			awaiting = ""
		case isOneOf(awaiting, u.valued):
			awaiting = ""
		case u.operands == plainOperands || u.operands == codeAfterFirst:
			operands = append(operands, arg)
		case u.operands == commandLine && u.input && len(operands) == 0:
			operands = append(operands, arg) // Options may follow the host of ssh.
		default:
			return append(operands, args[i:]...), hasCode
		}
	}
	return operands, hasCode
}

// splitOption returns the first option in arg that takes a value, and what arg holds of that value.
func (l *language) splitOption(arg string) (option, value string) {
	known := l.code + " " + l.file + " " + l.valued
	option, value, _ = strings.Cut(arg, "=")
	if isOneOf(option, known) || strings.HasPrefix(arg, "--") {
		return option, value
	}
	for i := 1; i < len(arg); i++ {
		if option := arg[:1] + arg[i:i+1]; isOneOf(option, known) {
			return option, arg[i+1:]
		}
	}
	return arg, ""
}

// splicesInput reports whether the words before a program have xargs put its input into the code.
func splicesInput(before, code []string) bool {
	at := slices.IndexFunc(before, func(word string) bool { return programName(word) == "xargs" })
	if at < 0 {
		return false
	}
	stand := "{}"
	for i, word := range before[at:] {
		if joined, ok := strings.CutPrefix(word, "-I"); ok && joined != "" {
			stand = joined
		} else if ok && at+i+1 < len(before) {
			stand = before[at+i+1]
		}
	}
	return strings.Contains(strings.Join(code, " "), stand)
}
