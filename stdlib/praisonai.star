"""PraisonAI's spellings of Starflow's builtins, with its order of positional arguments."""

MAX_NESTING_DEPTH = MAX_NESTING_DEPTH

# These only change what PraisonAI displays, or ask for what happens anyway.
_IGNORED = ("verbose", "markdown", "stream", "metrics", "create_directory")

# What to do about each option that has no counterpart. Switched off, it is accepted.
_NO_FEATURE = "Starflow has no such feature, so remove it"
_HOOKS = "put it in hooks = {…}, where a function takes one event dict"
_MISSING = {
    "async_execution": "use parallel([…]), or AgentTeam(process = \"parallel\")",
    "callback": "add a step after this one",
    "on_task_complete": "add a step after this one",
    "on_task_start": "use AgentFlow(hooks = {\"on_step_start\": fn})",
    "on_workflow_start": _HOOKS,
    "on_workflow_complete": _HOOKS,
    "on_step_start": _HOOKS,
    "on_step_complete": _HOOKS,
    "on_step_error": _HOOKS,
    "condition": "use route(…) or when(…) in an AgentFlow",
    "next_tasks": "list the steps in order in an AgentFlow",
    "routing": "use route(…) in an AgentFlow",
    "when": "use should_run, or when(…) in an AgentFlow",
    "output_pydantic": "use output_json with a JSON Schema",
    "max_rpm": "use rate_limit = rate_limit(count)",
    "cache": "give it to an Agent or an AgentFlow",
    "caching": "to reuse replies, give an Agent or an AgentFlow cache = True",
    "handoffs": "use route(…) in an AgentFlow",
} | {name: _NO_FEATURE for name in [
    "allow_code_execution",
    "allow_delegation",
    "autonomy",
    "knowledge",
    "memory",
    "memory_config",
    "planning",
    "planning_llm",
    "quality_check",
    "reasoning",
    "reflection",
    "self_reflect",
    "web",
]}

def _translate(what, options, renamed = {}):
    """Returns the options that were given, under the builtins' names."""
    kept = {}
    for name, value in options.items():
        is_missing = name in _MISSING and not (name == "cache" and what in ("Agent", "AgentFlow"))
        if is_missing and value:
            fail("%s: %s is not supported: %s" % (what, name, _MISSING[name]), False)
        is_display_preset = name == "output" and name not in renamed and type(value) == "string" and value.isalpha()
        if value == None or name in _IGNORED or is_missing or is_display_preset:
            continue
        name = renamed.get(name, name)
        if name in kept:
            fail("%s: got %s under two names, want one of them" % (what, name), False)
        kept[name] = value
    return kept

def Agent(name = None, role = None, goal = None, backstory = None, instructions = None, llm = None, **options):
    settings = llm if type(llm) == "dict" else {"llm": llm}
    renamed = {"llm": "model", "base_url": "api_base", "max_iter": "max_turns"}
    return agent(name, instructions, role = role, goal = goal, backstory = backstory, **_translate("Agent", settings | options, renamed))

def MCP(command_or_string = None, args = None, command = None, debug = False, **options):
    command = command or command_or_string
    if type(command) == "string" and "://" in command.split(" ")[0]:
        return mcp(url = command, **options)
    return mcp(command if args == None else [command] + list(args), **options)

def Task(description = None, expected_output = None, agent = None, name = None, tools = None, context = None, *, action = None, agent_config = None, loop_over = None, loop_var = "item", **options):
    options = _translate("Task", options | {"context": context}, {"depends_on": "context", "output": "output_file"})
    if "variables" in options:
        fail("Task: variables is not supported: give them to the AgentFlow or the AgentTeam", False)
    if type(description) == "function":  # as task() takes it
        options["handler"], description = description, None

    # Beside a handler, PraisonAI takes these as mere notes.
    if "handler" not in options:
        options |= {
            "agent": agent or (Agent(**agent_config) if agent_config else None),
            "action": action or description,
            "expected_output": expected_output,
            "tools": tools or None,
        }
    step = task(name = name, **options)
    return step if loop_over == None else loop(step, over = loop_over, var_name = loop_var)

def WorkflowStep(name = None, description = None, **options):
    return Task(description, name = name, **options)

def AgentFlow(name = None, description = None, steps = None, variables = None, **options):
    if steps == None and name != None and type(name) != "string":  # as workflow() takes them
        name, steps = None, name
    options = _translate("AgentFlow", options, {"llm": "model", "default_llm": "model"})
    return workflow(steps or [], name = name, description = description, variables = variables, **options)

def AgentTeam(agents = None, tasks = None, process = "sequential", manager_llm = None, variables = None, **options):
    if tasks == None and agents and not any([type(member) == "agent" for member in agents]):  # as team() takes them
        agents, tasks = None, agents
    options = _translate("AgentTeam", options, {"llm": "model"})
    if process == "hierarchical":
        return workflow(tasks or agents, process = process, manager_llm = manager_llm, variables = variables, **options)
    if process not in ("sequential", "parallel", "workflow"):
        fail("AgentTeam: got the process %r, want \"sequential\", \"parallel\", \"workflow\" or \"hierarchical\"" % process, False)
    model = options.pop("model", None)
    members = team(tasks, agents = agents, **({"parallel": process == "parallel"} | options))
    return workflow(members, variables = variables, model = model) if variables or model else members

def StepResult(output = None, stop_workflow = False, variables = None):
    return step_result(output, variables, stop_workflow)

def WorkflowContext(input = "", previous_result = None, current_step = "", variables = {}):
    """Returns a ctx with which to call a handler by hand."""
    return struct(input = input, previous_result = previous_result, current_step = current_step, variables = variables)

def include(recipe = None, workflow = None, input = None):
    if workflow == None or recipe != None or input != None:
        fail("include: only include(workflow = …) is supported: load the other file's workflow, and pass that", False)
    return workflow

_loop = loop
_repeat = repeat

def loop(step = None, over = None, **options):
    return _loop(step, over = over, **options)

def repeat(step = None, until = None, max_iterations = None, **options):
    return _repeat(step, until = until, max_iterations = max_iterations, **options)

def if_(condition, then_steps, else_steps = None):
    log.warn("if_ is deprecated: when replaces it")
    return when(condition, then_steps, else_steps)

parallel = parallel
route = route
when = when

If = when
Include = include
Loop = loop
Parallel = parallel
Repeat = repeat
Route = route

AgentManager = AgentTeam
Agents = AgentTeam
PraisonAIAgents = AgentTeam
Pipeline = AgentFlow
Workflow = AgentFlow
StepInput = WorkflowContext
StepOutput = StepResult
