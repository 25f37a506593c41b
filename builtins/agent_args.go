package builtins

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/stdlib/agent"
	"github.com/starflow-lang/starflow/internal/stdlib/headers"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// serverParams are the parameters that agent and embed share.
func serverParams() []script.Param {
	return []script.Param{
		optional("api_base", "The base URL of another server. "+
			"It passes the outbound guard, and gets no key from the environment."),
		optional("api_key", "The key to send, best given as `secret(\"NAME\")`."),
		headers.Param(),
		optional("options", "A dict of further fields for each request, in the protocol's own words."),
		optional("price", "`(input, output)` in dollars for a million tokens, in place of the listed price."),
		optional("rate_limit", "A `rate_limit(…)` that every request counts against."),
		optional("cache", "True, or an age such as `\"7d\"`, reuses the replies that earlier runs accepted. "+
			"The default is the workflow's."),
	}
}

// serverArgs reads the arguments of [serverParams].
func serverArgs(t *script.Thread, args *script.Args) agent.Agent {
	if args.Has("api_base") {
		_, err := outbound.ParseURL(args.String("api_base"))
		args.Reject("api_base", err)
	}
	return agent.Agent{
		BaseURL:   args.String("api_base"),
		Key:       keyArg(t, args),
		Headers:   headers.Read(args),
		Options:   optionsArg(t, args),
		Price:     priceArg(args),
		RateLimit: rateLimitArg(args, "rate_limit"),
		CacheAge:  cacheArg(args),
	}
}

// cacheArg returns how old a cached reply may be, or zero if the argument was left out.
func cacheArg(args *script.Args) time.Duration {
	switch args.Value("cache") {
	case starlark.None:
		return 0
	case starlark.True:
		return agent.AnyAge
	case starlark.False:
		return agent.NoCache
	}
	age, err := value.Duration(args.Value("cache"))
	if err != nil || age == 0 {
		args.Want("cache", `True, False or an age such as "7d"`)
	}
	return age
}

func keyArg(t *script.Thread, args *script.Args) starlark.Value {
	switch key := args.Value("api_key").(type) {
	case starlark.NoneType:
	case value.Secret:
		return key
	case starlark.String:
		args.Reject("api_key", value.CheckUnformatted(string(key)))
		model.HideKey(&effect.Of(t).Secrets, "api_key", string(key))
		return key
	default:
		args.Want("api_key", `secret("NAME") or a string`)
	}
	return nil
}

func optionsArg(t *script.Thread, args *script.Args) []byte {
	options := script.As[*starlark.Dict](args, "options", "dict")
	if options == nil {
		return nil
	}
	for _, field := range []string{"model", "messages", "input", "stream"} {
		if _, found, _ := options.Get(starlark.String(field)); found {
			args.Reject("options", fmt.Errorf("%q is the client's to set", field))
		}
	}
	if value.HoldsSecret(options) {
		args.Reject("options", errors.New("a secret would be sent as ***: only api_key and headers can hold one"))
	}
	text, err := jsonOf(t, options)
	args.Reject("options", err)
	return text
}

func jsonOf(t *script.Thread, dict *starlark.Dict) ([]byte, error) {
	if err := value.CheckExtent(dict, t.Instance().Limits().SourceSize); err != nil {
		return nil, err
	}
	return value.AppendJSON(nil, dict)
}

func priceArg(args *script.Args) *model.Price {
	if !args.Has("price") {
		return nil
	}
	given := elements(args.Value("price"))
	if len(given) == 2 {
		input, validInput := amountOf(given[0])
		output, validOutput := amountOf(given[1])
		if validInput && validOutput {
			return &model.Price{Input: input, Output: output, CacheRead: input, CacheWrite: input}
		}
	}
	args.Reject("price", errors.New("want (input, output) in dollars for a million tokens, such as (0.75, 4.5)"))
	return nil
}

// amountOf reads a finite number from zero up.
func amountOf(v starlark.Value) (amount float64, valid bool) {
	amount, isNumber := starlark.AsFloat(v)
	return amount, isNumber && amount >= 0 && !math.IsInf(amount, 0)
}

// modelsArg reads the template for a model's name, or a list of them.
func modelsArg(args *script.Args, param string) []string {
	if !args.Has(param) || args.Value(param) == starlark.String("") {
		return nil
	}
	var templates []string
	for _, v := range elements(args.Value(param)) {
		source, ok := v.(starlark.String)
		if !ok || source == "" {
			args.Reject(param, fmt.Errorf("got %s, want a model's name", value.Repr(v)))
			return nil
		}
		_, err := expr.ParseTemplate(string(source))
		args.Reject(param, err)
		templates = append(templates, string(source))
	}
	if templates == nil {
		args.Reject(param, errors.New("got an empty list, want at least one model"))
	}
	return templates
}

func apiArg(args *script.Args) model.API {
	if !args.Has("api") {
		return ""
	}
	args.Choice("api", string(model.Chat), string(model.Responses), string(model.Messages))
	return model.API(args.String("api"))
}

func instructionsArg(args *script.Args) string {
	var text paragraphs
	text.add("Your role: ", args.String("role"))
	text.add("Your goal: ", args.String("goal"))
	text.add("", args.String("backstory"))
	text.add("", args.String("instructions"))
	return text.String()
}

func temperatureArg(args *script.Args) *float64 {
	if !args.Has("temperature") {
		return nil
	}
	given := args.Value("temperature")
	temperature, valid := amountOf(given)
	if !valid {
		args.Reject("temperature", fmt.Errorf("got %s, want a number from 0 up", value.Repr(given)))
	}
	return &temperature
}

func toolsArg(t *script.Thread, args *script.Args) agent.Tools {
	var tools agent.Tools
	if args.Has("tools") {
		for _, tool := range elements(args.Value("tools")) {
			args.Reject("tools", tools.Add(tool))
			t.Keep(tool)
			tools.HoldState = tools.HoldState || runnerOf(t).call != nil && enclosesContainer(tool)
		}
	}
	return tools
}

// enclosesContainer reports whether a tool is a nested function through which a list, a dict or a set may change.
func enclosesContainer(tool starlark.Value) bool {
	def, ok := tool.(*starlark.Function)
	for i := 0; ok && i < def.NumFreeVars(); i++ {
		switch _, v := def.FreeVar(i); v.(type) {
		case *starlark.List, *starlark.Dict, *starlark.Set, starlark.Tuple, *value.Struct, starlark.Callable:
			return true
		}
	}
	return false
}

// schemaArg reads a JSON Schema, and returns nil if it was left out.
func schemaArg(t *script.Thread, args *script.Args, param string) *model.Schema {
	var text []byte
	var err error
	switch given := args.Value(param).(type) {
	case starlark.NoneType:
		return nil
	case starlark.String:
		text = []byte(strings.TrimPrefix(string(given), "\ufeff"))
	case *starlark.Dict:
		text, err = jsonOf(t, given)
	default:
		err = fmt.Errorf(`got %s, want a JSON Schema, such as {"type": "object"}`, given.Type())
	}
	var schema *model.Schema
	if err == nil {
		schema, err = model.NewSchema(text)
	}
	args.Reject(param, err)
	return schema
}
