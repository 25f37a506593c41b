package re

import (
	"fmt"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

func substitute(t *script.Thread, args *script.Args, s search) (starlark.Value, error) {
	fn, isFunction := args.Value("repl").(starlark.Callable)
	var pieces []piece
	if !isFunction {
		var err error
		pieces, err = s.parseReplacement(string(script.As[starlark.String](args, "repl", "string or function")))
		args.Reject("repl", err)
	}
	found, err := s.all(t, args.Int("count", 0))
	if err != nil || args.Err() != nil {
		return nil, err
	}
	var out strings.Builder
	end := 0
	for _, offsets := range found {
		m := &match{s, offsets}
		out.WriteString(s.text[end:offsets[0]])
		end = offsets[1]
		if isFunction {
			result, err := t.Call(fn, starlark.Tuple{m}, nil)
			if err != nil {
				return nil, err
			}
			text, ok := result.(starlark.String)
			if !ok {
				return nil, fmt.Errorf("re.sub: the function returned %s, want string", result.Type())
			}
			pieces = append(pieces[:0], piece{string(text), noGroup})
		}
		for _, p := range pieces {
			out.WriteString(p.text)
			if p.group != noGroup {
				out.WriteString(value.Text(m.group(p.group, starlark.None)))
			}
			if err := value.CheckSize(out.Len(), t.Instance().Limits().ValueSize); err != nil {
				return nil, err
			}
		}
	}
	out.WriteString(s.text[end:])
	return starlark.String(out.String()), nil
}

// A piece of a replacement is literal text, and then a group.
type piece struct {
	text  string
	group int
}

const noGroup = -1

// escapes gives the text for each character that may follow a backslash in a replacement.
var escapes = map[byte]string{'\\': `\`, 'n': "\n", 't': "\t", 'r': "\r"}

// parseReplacement cuts a replacement into pieces at its backslashes.
func (s search) parseReplacement(rest string) (pieces []piece, err error) {
	for {
		text, after, escaped := strings.Cut(rest, `\`)
		p := piece{text, noGroup}
		if !escaped {
			return append(pieces, p), nil
		}
		digits := len(after) - len(strings.TrimLeft(after, "0123456789"))
		switch {
		case digits > 0:
			digits = min(digits, 2)
			p.group, err = s.namedGroup(after[:digits])
			rest = after[digits:]
		case strings.HasPrefix(after, "g<") && strings.Contains(after, ">"):
			var name string
			name, rest, _ = strings.Cut(after[len("g<"):], ">")
			p.group, err = s.namedGroup(name)
		case after != "" && escapes[after[0]] != "":
			p.text += escapes[after[0]]
			rest = after[1:]
		default:
			err = fmt.Errorf(`\%.1s is not an escape: write \\ for a backslash`, after)
		}
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, p)
	}
}

// namedGroup finds the group that a replacement refers to, by its number or its name.
func (s search) namedGroup(name string) (int, error) {
	if number, err := strconv.Atoi(name); err == nil {
		return s.groupIndex(starlark.MakeInt(number))
	}
	return s.groupIndex(starlark.String(name))
}
