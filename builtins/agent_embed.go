package builtins

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
)

func embedFunc() *script.Builtin {
	params := []script.Param{
		script.Required("texts", "A list of strings."),
		optional("model", "An embedding model's name, perhaps after a provider's prefix. "+
			"The default is `text-embedding-3-small`."),
		script.KeywordOnly(),
	}
	const doc = "Returns a vector, which is a list of floats, for each text. " +
		"It is under the same limits and budget as an agent."
	return script.Func("embed", doc, embed, append(params, serverParams()...)...)
}

func embed(t *script.Thread, args *script.Args) (starlark.Value, error) {
	settings := serverArgs(t, args)
	if name := args.String("model"); name != "" {
		settings.Models = []string{name}
	}
	texts := textsArg(args)
	if err := args.Err(); err != nil {
		return nil, err
	}
	embedder, err := runnerOf(t).withPolicy(settings)
	if err != nil {
		return nil, err
	}
	vectors, err := embedder.Embed(t, texts)
	if err != nil {
		return nil, err
	}
	lists := make([]starlark.Value, len(vectors))
	for i, vector := range vectors {
		numbers := make([]starlark.Value, len(vector))
		for j, number := range vector {
			numbers[j] = starlark.Float(number)
		}
		lists[i] = starlark.NewList(numbers)
	}
	return starlark.NewList(lists), nil
}

func textsArg(args *script.Args) []string {
	switch args.Value("texts").(type) {
	case *starlark.List, starlark.Tuple:
	default:
		args.Want("texts", "a list of strings")
		return nil
	}
	var texts []string
	for i, v := range elements(args.Value("texts")) {
		text, ok := v.(starlark.String)
		if !ok {
			args.Reject("texts", fmt.Errorf("item %d: got %s, want a string", i, v.Type()))
		} else if strings.TrimSpace(string(text)) == "" {
			args.Reject("texts", fmt.Errorf("item %d is blank", i))
		}
		texts = append(texts, string(text))
	}
	return texts
}
