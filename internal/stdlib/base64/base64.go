// Package base64 is the base64 module.
package base64

import (
	"encoding/base64"
	"errors"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// Module returns the base64 module.
func Module() *script.Module {
	return script.NewModule("base64", "Bytes as base64 text.",
		script.Func("base64.encode", "Returns data in base64, padded, on one line.", encode,
			script.Required("data", "A string or bytes."),
			script.Optional("url", starlark.False, "Write `-` and `_` for `+` and `/`.")),
		script.Func("base64.decode",
			"Returns the text that base64 stands for. It takes either alphabet, "+
				"with or without padding and line breaks.", decode,
			script.Required("text", "A string or bytes."),
			script.Optional("binary", starlark.False, "Return bytes, which need not be text.")),
	)
}

func encode(t *script.Thread, args *script.Args) (starlark.Value, error) {
	data := args.Bytes("data")
	alphabet := base64.StdEncoding
	if args.Bool("url") {
		alphabet = base64.URLEncoding
	}
	args.Reject("data", value.CheckSize(alphabet.EncodedLen(len(data)), t.Instance().Limits().ValueSize))
	if args.Err() != nil {
		return nil, args.Err()
	}
	return starlark.String(alphabet.EncodeToString([]byte(data))), nil
}

func decode(_ *script.Thread, args *script.Args) (starlark.Value, error) {
	text := strings.TrimRight(args.Bytes("text"), "= \r\n")
	alphabet := base64.RawStdEncoding
	if strings.ContainsAny(text, "-_") {
		alphabet = base64.RawURLEncoding
	}
	data, err := alphabet.DecodeString(text)
	args.Reject("text", err)
	if args.Bool("binary") {
		return starlark.Bytes(data), nil
	}
	if !utf8.Valid(data) {
		args.Reject("text", errors.New("what it stands for is not UTF-8 text: pass binary = True to get bytes"))
	}
	return starlark.String(data), nil
}
