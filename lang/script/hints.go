package script

import (
	"regexp"
	"strings"
	"sync"
)

// pythonSyntax pairs what Python allows on a line with Starlark's way to say it.
// The patterns see the line with the contents of its strings removed.
var pythonSyntax = []struct{ pattern, hint string }{
	{`\b([fF][rR]?|[rR][fF])["']`, `there are no f-strings: write "hi {}".format(name) or "hi %s" % name`},
	{`^\s*(try|except|finally)\b`, `there is no try: write value, err = catch(fn, ...)`},
	{`^\s*raise\b`, `there is no raise: write fail("message")`},
	{`^\s*(import|from)\b`,
		`there is no import: write load("file.star", "name"); json, time, math and the other modules need no load`},
	{`^\s*class\b`, `there are no classes: use struct(name = value), a dict, or functions`},
	{`^\s*with\b`, `there is no with: use fs.read(path) and fs.write(path, text)`},
	{`^\s*(global|nonlocal)\b`,
		`there is no global or nonlocal: return step_result(variables = {...}), or keep the value in a dict`},
	{`^\s*del\b`, `there is no del: write x.pop(key)`},
	{`^\s*assert\s+[^\s.]`, `there is no assert statement: write if not condition: fail("message")`},
	{`\b(async|await)\b`, `there is no async or await: use parallel([...]) or loop(..., parallel = True)`},
	{`\byield\b`, `there is no yield: build a list and return it`},
	{`\bis\b`, `there is no is: write == or !=, as in x == None`},
	{`\{\s*\*\*|,\s*\*\*[\w.]+\s*\}`, `there is no ** in a dict: write a | b, or dict(a, key = value)`},
	{`[\w)\]]\s*\*\*`, `there is no ** operator: write math.pow(x, y)`},
	{`^\s*def\s+\w+\s*\(([^)]*,)?\s*\**\w+\s*:|\)\s*->|^\s*\w+\s*:\s*[\w.]+(\[.*\])?\s*=`,
		`there are no type annotations: remove them, as in def f(ctx):`},
	{`^\s*@`, `there are no decorators: call the function, as in step = task(f, max_retries = 1)`},
	{`\[\s*\*\w|^[\w\s,]*,\s*\*\w+[\w\s,]*=`,
		`there is no * in a list or an assignment: join lists with +, and split them with slices`},
	{`\b\d+_\d`, `a number has no underscores`},
	{`""\s*""\s*[,)]*\s*$`, `strings side by side are not joined: put + or a comma between them`},
	{`\{[^{}:]+\}`, `a dict needs a value for each key; for a set, write set([a, b])`},
}

var stringContents = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|#.*`)
})

// syntaxHint names the Python habit, if any, behind a syntax error on line.
func syntaxHint(line, message string) string {
	code := stringContents().ReplaceAllString(line, `""`)
	if strings.HasPrefix(message, "got for,") {
		return `there are no generator expressions: write a list comprehension, as in sum([x for x in xs])`
	}
	if strings.HasPrefix(message, "invalid escape sequence") {
		return `double the backslash, or write a raw string, as in r"\d+"`
	}
	if strings.HasPrefix(message, "got indent,") {
		return `this line is indented, but no block is open: a block starts after a line that ends in ":"`
	}
	for _, habit := range pythonSyntax {
		if regexp.MustCompile(habit.pattern).MatchString(code) {
			return habit.hint
		}
	}
	return ""
}

var pythonCallPatterns = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for _, habit := range pythonCalls {
		patterns = append(patterns, regexp.MustCompile("^(?:"+habit.pattern+")"))
	}
	return patterns
})

// nameHint says what to write for a name that Python or JSON has and Starlark lacks, or
// returns "".
func nameHint(name string) string {
	switch name {
	case "true", "false":
		return "write True or False"
	case "null", "nil", "none":
		return "write None"
	case "assert":
		return `only "starflow test" has assert: elsewhere write if not condition: fail("message")`
	case "isinstance":
		return `write type(x) == "string"`
	case "open":
		return "use fs.read(path) and fs.write(path, text)"
	case "map", "filter":
		return "write a list comprehension: [f(x) for x in xs if keep(x)]"
	case "Exception", "ValueError", "RuntimeError":
		return `write fail("message")`
	case "os":
		return "use env.get(name) and the fs module"
	}
	return ""
}

// pythonCalls pairs the errors that Python's habits give in running code with what to
// write instead. Each pattern matches the start of a message.
var pythonCalls = []struct{ pattern, hint string }{
	{`unknown conversion %[-+.\d]|format spec features`,
		`for a width or a precision, write the format out, as in "%.2f" % x or "{:.2f}".format(x)`},
	{`module has no \.(dumps?|loads?|safe_load|b64encode|b64decode) `, `write encode(value) or decode(text)`},
	{`module has no \.(I|IGNORECASE|M|MULTILINE|S|DOTALL) `,
		`start the pattern with its flags, as in "(?i)text" or "(?ms)text"`},
	{`time\.time: missing argument for year`, `for the present time, write time.now(), or time.now().unix`},
	{
		`(int: invalid literal with base \d+|invalid float literal): (\s|(?s:.*)\s$)`,
		`remove the blanks first, with text.strip()`,
	},
	{`string value is not iterable`, `loop over text.split(), text.splitlines() or text.codepoints()`},
	{`list has no \.sort `, `write x = sorted(x)`},
	{`list has no \.reverse `, `write x = reversed(x)`},
	{`(list|dict|set) has no \.copy `, `write list(x), dict(x) or set(x)`},
	{`(dict|variables) has no \.\w+ field or method$`, `an entry is read with brackets, as in x["name"]`},
	{
		`workflow has no \.variables |can't assign to \.variables field of workflow`,
		`a workflow does not change: give a run its values with flow.start(variables = {...})`,
	},
	{
		`load: name \w*Hooks\w*Config not found in module praisonai`,
		`there are no Config classes: write hooks = {"on_step_complete": fn}, where fn takes one event dict`,
	},
	{
		`load: name \w+Config not found in module praisonai`,
		`there are no Config classes: give their settings as keyword arguments, as in Task(max_retries = 2)`,
	},
	{
		`load: name WorkflowManager not found in module praisonai`,
		`there is no manager: call flow.start(), or name the workflow main so that its runs can be resumed`,
	},
	{`unhandled index operation (ctx|struct)\[`, `a field is read with a dot, as in x.name`},
}

// runtimeHint says what to write instead, for an error of running code, or returns "".
func runtimeHint(message string, frozenGlobals bool) string {
	for i, pattern := range pythonCallPatterns() {
		if pattern.MatchString(message) {
			return pythonCalls[i].hint
		}
	}
	if !strings.Contains(message, "frozen list") && !strings.Contains(message, "frozen hash table") {
		return ""
	}
	const data = "outputs and variables are read-only: change a copy, such as list(x) or dict(x)"
	if !frozenGlobals {
		return data
	}
	return "a declared workflow cannot change a global: return the value, or step_result(variables = {...}); " +
		"or run it with flow.start(). Also, " + data
}
