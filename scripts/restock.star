"""Finds the goods that are running out, asks a person how many to order, and writes the order.

    starflow serve scripts

The server starts it each weekday morning, and from its page. If HOOK_KEY is set, a
signed POST to /hooks/restock starts it too, with counts such as {"tea": 2} as its body.
It needs no network, and writes only under out/.
"""

STOCK = {"coffee": 4, "sugar": 40, "tea": 25}

def running_out(ctx):
    counts = STOCK | (ctx.input or {})
    low = [name for name, count in counts.items() if count < ctx.variables["least"]]
    if not low:
        return step_result("nothing is running out", stop_workflow = True)
    return step_result(low, variables = {"low": ", ".join(low)})

def write_order(ctx):
    order = {name: ctx.previous_result for name in ctx.variables["running_out_output"]}
    fs.write("out/restock.json", json.encode(order))
    return order

triggers = [schedule("0 7 * * MON-FRI", tz = "Europe/Berlin")]
if env.get("HOOK_KEY"):
    triggers.append(webhook(secret("HOOK_KEY")))

main = workflow(
    [
        running_out,
        ask("Running out: {{low}}. How many of each shall we order?", schema = {"type": "integer", "minimum": 1}),
        write_order,
    ],
    description = "Orders the goods that are running out.",
    input = {},
    variables = {"least": param(10, help = "Goods with fewer than this are ordered.")},
    triggers = triggers,
)
