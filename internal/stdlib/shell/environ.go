package shell

import (
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/starflow-lang/starflow/stdlib/effect"
)

const onWindows = runtime.GOOS == "windows"

// An environ is a child's environment, as "name=value" with no name twice.
type environ []string

// inherited returns what the host granted, or else only what finds programs.
func inherited(grants *effect.Grants) environ {
	var env environ
	if grants.Environ != nil {
		env = slices.Clone(grants.Environ())
	}
	names := []string{"PATH"}
	if onWindows {
		names = []string{"PATH", "PATHEXT", "SystemRoot", "ComSpec"}
	}
	for _, name := range names {
		if text, ok := os.LookupEnv(name); ok && env.index(name) < 0 {
			env.set(name, text)
		}
	}
	if env.index("PATH") < 0 {
		env.set("PATH", "/usr/local/bin:/usr/bin:/bin")
	}
	return env
}

func (e *environ) index(name string) int {
	return slices.IndexFunc(*e, func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return key == name || onWindows && strings.EqualFold(key, name)
	})
}

func (e *environ) get(name string) string {
	if at := e.index(name); at >= 0 {
		return strings.TrimPrefix((*e)[at][len(name):], "=")
	}
	return ""
}

func (e *environ) set(name, text string) {
	if at := e.index(name); at >= 0 {
		(*e)[at] = name + "=" + text
	} else {
		*e = append(*e, name+"="+text)
	}
}
