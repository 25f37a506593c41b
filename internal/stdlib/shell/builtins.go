package shell

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// isStateless reports whether name is a builtin that leaves the shell as it was,
// so that a call which [runBuiltin] declines can go to a bash of its own.
func isStateless(name string) bool {
	return name == "echo" || name == "printf" || name == "test" || name == "[" || name == "pwd"
}

// runBuiltin runs the plain uses of a stateless builtin exactly as bash does,
// and declines the rest.
func runBuiltin(name string, args []string, dir string, std streams) (code int, done bool) {
	var text string
	switch name {
	case "echo":
		text, done = echo(args)
	case "printf":
		text, done = printf(args)
	case "pwd":
		text, done = dir+"\n", len(args) == 0
	default:
		if name == "[" {
			if len(args) == 0 || args[len(args)-1] != "]" {
				return 0, false
			}
			args = args[:len(args)-1]
		}
		holds, done := test(args, dir)
		if holds {
			return 0, done
		}
		return 1, done
	}
	if !done || text == "" {
		return 0, done
	}
	if _, err := std[1].WriteString(text); errors.Is(err, syscall.EPIPE) {
		return 128 + int(syscall.SIGPIPE), true
	} else if err != nil {
		fmt.Fprintf(std[2], "%s: write error: %v\n", name, withoutPath(err))
		return 1, true
	}
	return 0, true
}

func echo(args []string) (text string, done bool) {
	end, escapes := "\n", false
	for ; len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == ""; args = args[1:] {
		for _, option := range args[0][1:] {
			if option == 'n' {
				end = ""
			} else {
				escapes = option == 'e'
			}
		}
	}
	text = strings.Join(args, " ")
	return text + end, !escapes || !strings.Contains(text, `\`)
}

// printf knows %s, %%, \n, \t and \\.
func printf(args []string) (text string, done bool) {
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	} else if len(args) > 0 && strings.HasPrefix(args[0], "-") {
		return "", false
	}
	if len(args) == 0 {
		return "", false
	}
	var out strings.Builder
	for format, rest := args[0], args[1:]; ; {
		before := len(rest)
		for i := 0; i < len(format); i++ {
			if c := format[i]; c != '%' && c != '\\' {
				out.WriteByte(c)
				continue
			}
			switch format[i:min(i+2, len(format))] {
			case "%s":
				if len(rest) > 0 {
					out.WriteString(rest[0])
					rest = rest[1:]
				}
			case "%%", `\\`:
				out.WriteByte(format[i])
			case `\n`:
				out.WriteByte('\n')
			case `\t`:
				out.WriteByte('\t')
			default:
				return "", false
			}
			i++
		}
		if len(rest) == 0 || len(rest) == before {
			return out.String(), true
		}
	}
}

// test knows comparisons of text, and the commonest questions about a file.
func test(args []string, dir string) (holds, done bool) {
	switch {
	case len(args) < 2:
		return len(args) == 1 && args[0] != "", true
	case len(args) == 3 && (args[1] == "=" || args[1] == "==" || args[1] == "!="):
		return (args[0] == args[2]) == (args[1] != "!="), true
	case args[0] == "!" && len(args) <= 4:
		holds, done = test(args[1:], dir)
		return !holds, done && (len(args) != 3 || args[1] != "!")
	case len(args) > 2:
		return false, false
	case args[0] == "-n" || args[0] == "-z":
		return (args[1] == "") == (args[0] == "-z"), true
	case strings.HasPrefix(args[1], "/dev/"):
		return false, false
	}
	info, err := os.Stat(inDir(dir, args[1]))
	switch args[0] {
	case "-e":
		return err == nil, true
	case "-f":
		return err == nil && info.Mode().IsRegular(), true
	case "-d":
		return err == nil && info.IsDir(), true
	case "-s":
		return err == nil && info.Size() > 0, true
	}
	return false, false
}
