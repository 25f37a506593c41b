"""A first workflow. To see its variables: starflow run flow.star --help"""

# A step can be a function. It gets ctx, and returns its output.
def greet(ctx):
    return "Hello, %s!" % ctx.variables["name"]

# A step can be a command. A {{placeholder}} is always data, never code.
announce = task(
    name = "announce",
    run = "echo {{previous_output}} Welcome to {{place}}.",
    max_retries = 2,
)

main = workflow(
    description = "Greets everyone on a list.",
    variables = {
        "names": param(["Ada", "Grace"], help = "Who to greet."),
        "place": param("Starflow", help = "Where they have arrived."),
    },
    steps = [
        loop([greet, announce], over = "names", var_name = "name", parallel = True),
    ],
)
