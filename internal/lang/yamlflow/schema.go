package yamlflow

import (
	"encoding/json"
	"maps"
	"strings"

	"go.starlark.net/starlark"
)

//go:generate go test -run TestSchemaIsCurrent -update

// These are the usual spellings of a switch. A schema's pattern cannot ignore case.
const (
	onWords  = "true|True|TRUE|yes|Yes|YES|on|On|ON"
	offWords = "false|False|FALSE|no|No|NO|off|Off|OFF"
)

// An object is a JSON Schema, or a map of them.
type object = map[string]any

// Schema returns the JSON Schema of a workflow file, for a script that sees predeclared.
// It knows each key and the shape of its value. Whether values fit together is for
// the translator and the builtins to say.
func Schema(predeclared starlark.StringDict) ([]byte, error) {
	w := schemaWriter{newTranslator("", Host{Predeclared: predeclared})}
	schema := object{
		"$schema": "http://json-schema.org/draft-07/schema#",
		"title":   "Starflow workflow",
		"allOf":   []object{ref("workflow")},
		"definitions": object{
			"workflow": w.workflow(),
			"agent":    w.agent(),
			"steps":    anyOf(ofTypes("string", "number"), listOf(ref("steps")), ref("step")),
			"step":     w.step(),
			"tool":     w.tool(),
			"limit":    anyOf(ofTypes("number", "null"), closed(w.properties("rate_limit"))),
			"text":     ofTypes("string", "number", "boolean", "null"),
			"secret":   anyOf(ref("text"), closed(object{"secret": ref("text")})),
			"off": anyOf(
				object{"enum": []any{nil, false, "", []any{}, object{}}},
				object{"type": "string", "pattern": "^(" + offWords + ")$"},
			),
		},
	}
	text, err := json.MarshalIndent(schema, "", "  ")
	return append(text, '\n'), err
}

// A schemaWriter builds the schema from the tables that its translator reads.
type schemaWriter struct{ *translator }

func (w schemaWriter) workflow() object {
	agents := anyOf(ofTypes("null"), mapOf(ref("agent")), listOf(ref("agent")))
	keys := w.properties("workflow")
	keys["workflow"] = described(anyOf(ofTypes("null"), ref("workflow")), "Holds any of the keys of the file.")
	keys["agents"] = described(agents, "The agents, by their ids.")
	keys["roles"] = described(agents, "Another word for `agents`.")
	keys["topic"] = described(ref("text"), "The default input, which is also the variable `topic`.")
	keys["framework"] = described(ref("text"), "Has no effect.")
	keys["includes"] = described(anyOf(ofTypes("null"), oneOrList(w.includedFile())), "Files to run after the steps.")
	return closed(keys)
}

func (w schemaWriter) agent() object {
	keys := w.properties("agent")
	tasks := anyOf(ref("off"), mapOf(ref("step")), listOf(ref("step")))
	keys["tasks"] = described(tasks, "The agent's tasks, by their names. They run in order if the file has no `steps`.")
	llm := anyOf(oneOrList(ref("text")), ref("agent"))
	keys["llm"] = described(llm, "The model, or a map with `model` and its settings.")
	return anyOf(ofTypes("null"), closed(keys))
}

// step allows the keys of every kind of step, since a pattern's options and its one task
// may share a map.
func (w schemaWriter) step() object {
	keys := object{}
	for _, builtin := range []string{"approval", "parallel", "route", "when", "repeat", "loop", "task"} {
		maps.Copy(keys, w.properties(builtin))
	}
	textOrOptions := anyOf(ref("text"), ref("step"))
	keys["loop"] = described(anyOf(textOrOptions, ofTypes("array")), "Runs steps for each item.")
	keys["repeat"] = described(textOrOptions, "Runs steps again and again, at most "+defaultRounds+" times by default.")
	keys["max_iterations"] = described(valueSchema(countKind), "The most rounds. The default is "+defaultRounds+".")
	keys["if"] = described(textOrOptions, "Runs `then` if the condition holds, and otherwise `else`.")
	keys["when"] = described(textOrOptions, "Another word for `if`.")
	keys["then"] = valueSchema(stepsKind)
	keys["else"] = valueSchema(stepsKind)
	keys["route"] = described(valueSchema(routesKind), "Picks steps by the previous output, or by `on`.")
	keys["parallel"] = described(anyOf(ref("text"), ref("steps")), "Runs branches, or a loop's items, at the same time.")
	keys["approval"] = described(ref("text"), "Waits for a person's yes to this message.")
	keys["include"] = described(w.includedFile(), "Runs another file's workflow.")
	keys["input"] = described(ref("text"), "A template for the input of an included workflow.")
	return closed(keys)
}

func (w schemaWriter) includedFile() object {
	keys := w.properties("include")
	for _, key := range structuralKeys["include"] {
		keys[key] = ref("text")
	}
	return anyOf(ref("text"), closed(keys))
}

func (w schemaWriter) tool() object {
	keys := w.properties("mcp")
	keys["mcp"] = described(anyOf(oneOrList(ref("text")), ref("tool")), "An MCP server: its command, or a map with `url`.")
	return anyOf(ref("text"), closed(keys))
}

// properties returns the schema of each key that [translator.options] takes for builtin.
func (w schemaWriter) properties(builtin string) object {
	keys := object{}
	for _, row := range foreignTable {
		for key := range strings.FieldsSeq(row.keys) {
			if row.appliesTo(builtin) && keys[key] == nil {
				keys[key] = row.schema()
			}
		}
	}
	documented, _ := w.host.Predeclared[builtin].(interface{ KeywordHelp(name string) string })
	for key, byDefault := range w.keywords(builtin) {
		keys[key] = described(valueSchema(kindOf(key, byDefault)), documented.KeywordHelp(key))
	}
	for _, s := range synonyms {
		if s.builtin == builtin {
			keys[s.word] = described(keys[s.parameter].(object), "Another word for `"+s.parameter+"`.")
		}
	}
	return keys
}

func (row foreignKeys) schema() object {
	switch row.treatment {
	case warned:
		return object{"description": "Has no effect: " + row.advice + "."}
	case refused:
		schema := described(ref("off"), "Not supported: "+row.advice+".")
		schema["doNotSuggest"] = true
		return schema
	}
	return object{"description": "Has no effect."}
}

// valueSchema returns the schema of a value of the given kind.
func valueSchema(kind valueKind) object {
	switch kind {
	case stepsKind:
		return anyOf(ofTypes("null"), ref("steps"))
	case routesKind:
		return anyOf(ofTypes("null"), mapOf(ref("steps")))
	case untilKind, conditionKind, agentKind, proseKind:
		return ref("text")
	case guardrailsKind, contextKind, textKind:
		return oneOrList(ref("text"))
	case modelKind:
		return anyOf(oneOrList(ref("text")), closed(object{"model": ref("text")}))
	case toolsKind:
		return oneOrList(ref("tool"))
	case rateLimitKind:
		return ref("limit")
	case envKind:
		return anyOf(ofTypes("null"), mapOf(ref("secret")))
	case secretKind:
		return anyOf(ref("secret"), ofTypes("array", "object"))
	case numberKind:
		return object{"type": []string{"number", "string", "null"}, "pattern": `^[-+.0-9eE]+$`}
	case countKind:
		return object{"type": []string{"integer", "string", "null"}, "pattern": `^[-+]?[0-9]+$`}
	case switchKind:
		const words = "^(" + onWords + "|" + offWords + ")$"
		return object{"type": []string{"boolean", "string", "null"}, "pattern": words}
	}
	return object{}
}

func ref(name string) object          { return object{"$ref": "#/definitions/" + name} }
func ofTypes(types ...string) object  { return object{"type": types} }
func anyOf(schemas ...object) object  { return object{"anyOf": schemas} }
func listOf(element object) object    { return object{"type": "array", "items": element} }
func mapOf(value object) object       { return object{"type": "object", "additionalProperties": value} }
func oneOrList(element object) object { return anyOf(element, listOf(element)) }

// closed returns the schema of a map with no keys but the given ones.
func closed(keys object) object {
	return object{"type": "object", "properties": keys, "additionalProperties": false}
}

// described returns a copy of schema with a description.
func described(schema object, description string) object {
	if schema["$ref"] != nil { // Draft 7 ignores whatever stands beside a reference.
		schema = object{"allOf": []object{schema}}
	}
	schema = maps.Clone(schema)
	schema["description"] = description
	return schema
}
