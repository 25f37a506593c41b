load("flow.star", "main")

# A test runs no commands: a mock stands in for the task of its name.
def test_greets_everyone():
    result = main.start(
        variables = {"names": ["Lin", "Sam"]},
        mocks = {"announce": lambda ctx: ctx.previous_result},
    )
    assert.eq(result["output"], "Hello, Lin!\nHello, Sam!")

# The task keeps its retries, and their waits take no real time.
def test_retries_a_failed_announcement():
    def flaky(ctx):
        if ctx.attempt < 3:
            fail("nobody is listening")
        return "heard"

    result = main.start(variables = {"names": ["Lin"]}, mocks = {"announce": flaky})
    assert.eq(result["output"], "heard")
