"""PraisonAI's spellings of Starflow's builtins."""

MAX_NESTING_DEPTH = MAX_NESTING_DEPTH

loop = loop
parallel = parallel
repeat = repeat
route = route
when = when

Loop = loop
Parallel = parallel
Repeat = repeat
Route = route
If = when

# Starlark has no annotations, so this serves only to build a ctx by hand in a test.
WorkflowContext = struct

def _for_running(options):
    """Drops the options that only affect what PraisonAI displays."""
    return {k: v for k, v in options.items() if k not in ("verbose", "markdown", "stream")}

def AgentFlow(steps = [], **options):
    return workflow(steps, **_for_running(options))

Workflow = AgentFlow
Pipeline = AgentFlow

def Task(*args, **options):
    return task(*args, **_for_running(options))

def Agent(*args, **options):
    return agent(*args, **_for_running(options))

def AgentTeam(tasks = None, process = "sequential", **options):
    if process not in ("sequential", "workflow", "parallel"):
        fail("AgentTeam: process %r is not supported: use AgentFlow(process = %r)" % (process, process), False)
    if process == "parallel":
        options["parallel"] = True
    return team(tasks, **_for_running(options))

def StepResult(output = None, stop_workflow = False, variables = None):
    return step_result(output, variables, stop_workflow)

def if_(condition, then_steps, else_steps = None):
    log.warn("if_ is deprecated: when replaces it")
    return when(condition, then_steps, else_steps)
