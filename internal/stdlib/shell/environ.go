package shell

import (
	"os"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"

	"github.com/starflow-lang/starflow/stdlib/effect"
)

const onWindows = runtime.GOOS == "windows"

// An environ is a child's environment, as "name=value" with no name twice.
type environ []string

// inherited returns what the host granted, or else only what finds programs.
func inherited(grants *effect.Grants) (env environ) {
	names := []string{"PATH"}
	if onWindows {
		names = []string{"PATH", "PATHEXT", "SystemRoot", "ComSpec"}
	}
	if grants.Environ != nil {
		env = slices.Clone(grants.Environ())
	}
	for _, name := range names {
		if env.index(name) < 0 {
			if text, ok := os.LookupEnv(name); ok {
				env.set(name, text)
			}
		}
	}
	if env.index("PATH") < 0 {
		env.set("PATH", "/usr/local/bin:/usr/bin:/bin")
	}
	return env
}

func (e environ) index(name string) int {
	return slices.IndexFunc(e, func(pair string) bool {
		if len(pair) <= len(name) || pair[len(name)] != '=' {
			return false
		}
		return pair[:len(name)] == name || onWindows && strings.EqualFold(pair[:len(name)], name)
	})
}

func (e *environ) set(name, text string) {
	if at := e.index(name); at >= 0 {
		(*e)[at] = name + "=" + text
	} else {
		*e = append(*e, name+"="+text)
	}
}

// changesBash reports whether a variable gives bash options, functions or start-up code.
func (e environ) changesBash() bool {
	return slices.ContainsFunc(e, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == "CDPATH" || name == "BASH_ENV" || name == "SHELLOPTS" || name == "BASHOPTS" || strings.HasPrefix(name, "BASH_FUNC_")
	})
}

// Get implements [expand.Environ].
func (e environ) Get(name string) expand.Variable {
	if at := e.index(name); at >= 0 {
		return exported(e[at][len(name)+1:])
	}
	return expand.Variable{}
}

// Each implements [expand.Environ].
func (e environ) Each(yield func(string, expand.Variable) bool) {
	for _, pair := range e {
		if name, text, _ := strings.Cut(pair, "="); name != "" && !yield(name, exported(text)) {
			return
		}
	}
}

func exported(text string) expand.Variable {
	return expand.Variable{Set: true, Exported: true, Kind: expand.String, Str: text}
}

// A scope is what the interpreter starts from: the environment, and the values
// of placeholders, which no child inherits.
type scope struct {
	environ
	values []expand.Variable
}

func (s scope) Get(name string) expand.Variable {
	if at, ok := slotIndex(name); ok && at < len(s.values) {
		return s.values[at]
	}
	found := s.environ.Get(name)
	if name == "HOME" && !found.Set { // or the interpreter would take the host's
		return expand.Variable{Set: true, Kind: expand.String}
	}
	return found
}

func (s scope) Each(yield func(string, expand.Variable) bool) {
	for i, v := range s.values {
		if !yield(slotName(i), v) {
			return
		}
	}
	s.environ.Each(yield)
}

// childOf returns the environment for a program that the interpreter starts in dir.
func (s scope) childOf(vars expand.Environ, dir string) environ {
	env := slices.Clone(s.environ)
	next := 0
	for name, v := range vars.Each {
		// Most variables come by in their first order, and need no search.
		if next < len(env) && len(env[next]) == len(name)+1+len(v.Str) && strings.HasPrefix(env[next], name) &&
			env[next][len(name)] == '=' && strings.HasSuffix(env[next], v.Str) {
			next++
			continue
		}
		if v = vars.Get(name); v.Set && (v.Exported || name == "OLDPWD" || s.index(name) >= 0) && name != "IFS" && name != "OPTIND" {
			env.set(name, v.Str)
		}
	}
	env.set("PWD", dir)
	return env
}
