// Package re is the re module: Python's functions over Go's regular
// expressions, which match in linear time.
package re

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// Module returns the re module.
func Module() *script.Module {
	patterns := new(cache)
	pattern := script.Required("pattern", "A regular expression in RE2 syntax. Flags go inside it, as in `(?i)`.")
	text := script.Required("string", "The text to look in.")
	const gives = ", or None. A match has the methods `group`, `groups`, `groupdict`, `start` and `end`."
	return script.NewModule("re", "Regular expressions.",
		script.Func("re.search", "Returns the first match anywhere in the text"+gives, patterns.using("%s", first),
			pattern, text),
		script.Func("re.match", "Returns the match at the start of the text, or None.",
			patterns.using(`\A(?:%s)`, first), pattern, text),
		script.Func("re.fullmatch", "Returns the match of the whole text, or None.",
			patterns.using(`\A(?:%s)\z`, first), pattern, text),
		script.Func("re.findall",
			"Returns the text of every match: of its group if the pattern has one, and a tuple if it has several.",
			patterns.using("%s", findAll), pattern, text),
		script.Func("re.sub", "Returns the text with its matches replaced.", patterns.using("%s", substitute), pattern,
			script.Required("repl",
				"Text, in which `\\1` and `\\g<name>` stand for groups; or a function from a match to text."), text,
			script.Optional("count", starlark.MakeInt(0), "The most matches to replace; 0 is all.")),
		script.Func("re.split", "Returns the text between the matches, and that of any groups.",
			patterns.using("%s", split), pattern, text,
			script.Optional("maxsplit", starlark.MakeInt(0), "The most cuts to make; 0 is all.")),
		script.Func("re.escape", "Returns a pattern that matches exactly the given text.", escape,
			script.Required("string", "Any text.")),
	)
}

const (
	maxPattern   = 1 << 20  // bytes in one pattern
	mostCached   = 256      // patterns in the cache
	largestKept  = 16 << 10 // bytes in a pattern that is cached
	bytesPerItem = 16       // what one group of one match counts towards the size limit
)

// A cache keeps compiled patterns, so that a loop compiles each once.
type cache struct {
	lock     sync.RWMutex
	compiled map[cacheKey]*regexp.Regexp
}

type cacheKey struct{ frame, pattern string }

// A search is one call's pattern and text.
type search struct {
	pattern *regexp.Regexp
	text    string
}

// using returns the body of a builtin, which compiles the call's pattern and then calls
// run. The frame is a format whose %s stands for the pattern, and may anchor it.
func (c *cache) using(
	frame string, run func(*script.Thread, *script.Args, search) (starlark.Value, error),
) func(*script.Thread, *script.Args) (starlark.Value, error) {
	return func(t *script.Thread, args *script.Args) (starlark.Value, error) {
		text := args.String("string")
		pattern, err := c.compile(cacheKey{frame, args.String("pattern")})
		args.Reject("pattern", err)
		if args.Err() != nil {
			return nil, args.Err()
		}
		return run(t, args, search{pattern, text})
	}
}

func (c *cache) compile(key cacheKey) (*regexp.Regexp, error) {
	c.lock.RLock()
	pattern := c.compiled[key]
	c.lock.RUnlock()
	if pattern != nil {
		return pattern, nil
	}
	if len(key.pattern) > maxPattern {
		return nil, fmt.Errorf("pattern size %w: a pattern may hold %d bytes", value.ErrLimit, maxPattern)
	}
	// Parsed alone first, since a frame could balance a stray parenthesis.
	if _, err := syntax.Parse(key.pattern, syntax.Perl); err != nil {
		return nil, explain(err)
	}
	pattern, err := regexp.Compile(fmt.Sprintf(key.frame, key.pattern))
	if err != nil || len(key.pattern) > largestKept {
		return pattern, err
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.compiled == nil || len(c.compiled) == mostCached {
		c.compiled = map[cacheKey]*regexp.Regexp{}
	}
	c.compiled[key] = pattern
	return pattern, nil
}

// explain names the feature that RE2 lacks, if that is the cause of err.
func explain(err error) error {
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		for _, start := range []string{"(?=", "(?!", "(?<=", "(?<!", `\1`, `\2`} {
			if strings.HasPrefix(fault.Expr, start) {
				return fmt.Errorf("%s is not supported: RE2 syntax has no lookaround or backreferences", start)
			}
		}
	}
	return err
}

// all returns the offsets of the matches: no more than most of them, unless most is 0.
func (s search) all(t *script.Thread, most int) ([][]int, error) {
	limit := t.Instance().Limits().ValueSize
	each := bytesPerItem * (s.pattern.NumSubexp() + 1)
	if room := limit/each + 1; most == 0 || most > room {
		most = room
	}
	found := s.pattern.FindAllStringSubmatchIndex(s.text, most)
	return found, value.CheckSize(len(found)*each, limit)
}

func first(_ *script.Thread, _ *script.Args, s search) (starlark.Value, error) {
	if offsets := s.pattern.FindStringSubmatchIndex(s.text); offsets != nil {
		return &match{s, offsets}, nil
	}
	return starlark.None, nil
}

func findAll(t *script.Thread, _ *script.Args, s search) (starlark.Value, error) {
	found, err := s.all(t, 0)
	if err != nil {
		return nil, err
	}
	items := make([]starlark.Value, len(found))
	for i, offsets := range found {
		m := match{s, offsets}
		if groups := s.pattern.NumSubexp(); groups > 1 {
			items[i] = m.groups(starlark.String(""))
		} else {
			items[i] = m.group(groups, starlark.String(""))
		}
	}
	return starlark.NewList(items), nil
}

func split(t *script.Thread, args *script.Args, s search) (starlark.Value, error) {
	found, err := s.all(t, args.Int("maxsplit", 0))
	if err != nil {
		return nil, err
	}
	var parts []starlark.Value
	end := 0
	for _, offsets := range found {
		m := match{s, offsets}
		parts = append(parts, starlark.String(s.text[end:offsets[0]]))
		parts = append(parts, m.groups(starlark.None)...)
		end = offsets[1]
	}
	return starlark.NewList(append(parts, starlark.String(s.text[end:]))), nil
}

func escape(_ *script.Thread, args *script.Args) (starlark.Value, error) {
	return starlark.String(strings.ReplaceAll(regexp.QuoteMeta(args.String("string")), "-", `\-`)), nil
}
