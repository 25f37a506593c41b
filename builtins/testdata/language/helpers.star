"""What the tests of the language share."""

def gives(value, **options):
    return task(lambda ctx: value, **options)

def sets(**variables):
    return lambda ctx: step_result(variables = variables)

def reads(name):
    return lambda ctx: ctx.variables.get(name)

def previous(ctx):
    return ctx.previous_result

def failing(**options):
    return task(lambda ctx: fail("broken", False), **options)

def run(*steps, **variables):
    return workflow(steps).start(variables = variables)

def output(*steps, **variables):
    result = run(*steps, **variables)
    assert.eq(result["failure_reason"], None)
    return result["output"]

def statuses(result):
    return [(step["step"], step["status"]) for step in result["steps"]]
