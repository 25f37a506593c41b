"""Checks a week of orders, decides which to ship, and writes a report per region.

    starflow run scripts/orders.star
    starflow run scripts/orders.star --var review_from=500
"""

REGIONS = ["north", "east", "south", "west"]

def money(cents):
    return "%d.%s" % (cents // 100, str(100 + cents % 100)[1:])

def total(orders):
    return money(sum([o["cents"] for o in orders]))

def having(orders, **wanted):
    return [o for o in orders if all([o[key] == wanted[key] for key in wanted])]

def row_of(ctx):
    """Returns the order, trimmed, and with a column such as "Unit Price" as unit_price."""
    return {name.lower().replace(" ", "_"): cell.strip() for name, cell in ctx.variables["row"].items()}

# The checks of one row. Each returns what is wrong, or None.

def check_region(ctx):
    region = row_of(ctx)["region"]
    if region.lower() not in REGIONS:
        return "unknown region %r" % region

def check_quantity(ctx):
    quantity = row_of(ctx)["quantity"]
    if not re.fullmatch(r"[1-9]\d*(\.0)?", quantity):
        return "quantity %r is not 1 or more" % quantity

def check_price(ctx):
    price = row_of(ctx)["unit_price"]
    if not re.fullmatch(r"\d+([.,]\d\d?)?", price):
        return "price %r is not an amount" % price

def assess(ctx):
    """Sums up the checks, and prices a row that passed them."""
    row = row_of(ctx)
    faults = [fault for fault in ctx.variables["parallel_outputs"] if fault]
    if faults:
        return {"state": "invalid", "faults": "; ".join(faults), "cents": 0}
    cents = int(float(row["quantity"])) * round(100 * float(row["unit_price"].replace(",", ".")))
    return {"state": row["payment"], "cents": cents, "amount": cents / 100}

def decide(decision, reason = ""):
    """Returns a task that records a decision. The reason is a template."""

    def record(ctx):
        row = row_of(ctx)
        return {
            "order": row["order"],
            "region": row["region"].lower(),
            "item": row["item"],
            "cents": ctx.variables["assessed"]["cents"],
            "decision": decision,
            "reason": ctx.render(reason),
        }

    return task(record, name = decision)

def report(ctx):
    region = ctx.variables["region"]
    orders = having(ctx.variables["decided"], region = region)
    lines = ["# Orders: " + region, "", "| Order | Item | Amount | Decision | Reason |", "|---|---|--:|---|---|"]
    for o in orders:
        cells = [o["order"], o["item"], money(o["cents"]), o["decision"], o["reason"]]
        lines.append("| %s |" % " | ".join([re.sub(r"[\s|<>]+", " ", cell) for cell in cells]))
    return "\n".join(lines + ["", "To ship: " + total(having(orders, decision = "ship")), ""])

def lists_each_order_once(result):
    """A guardrail: no report is written that would have an order shipped twice."""
    seen = set()
    for order in re.findall(r"(?m)^\| (.*?) \|", result.output):
        if order in seen:
            return False, "order %s is listed twice" % order
        seen.add(order)
    return True

def save_rejects(ctx):
    rejected = having(ctx.variables["decided"], decision = "reject")
    csv.write("out/rejected.csv", rejected, columns = ["order", "region", "item", "reason"])

def summary(ctx):
    decided = ctx.variables["decided"]

    def line(label, *cells):
        return label + " " * (8 - len(label)) + "".join([" " * (10 - len(str(c))) + str(c) for c in cells])

    def counts(label, orders):
        ship, hold, reject = [having(orders, decision = d) for d in ["ship", "hold", "reject"]]
        return line(label, len(ship), len(hold), len(reject), total(ship))

    return "\n".join(
        [line("region", "ship", "hold", "reject", "to ship")] +
        [counts(region, having(decided, region = region)) for region in REGIONS] +
        [counts("other", [o for o in decided if o["region"] not in REGIONS]), counts("all", decided), ""] +
        ["%s %s: %s" % (o["decision"], o["order"], o["reason"]) for o in decided if o["reason"]] +
        ["", "The reports are in out/."],
    )

main = workflow(
    name = "orders",
    description = "Checks orders, decides which to ship, and writes a report per region.",
    variables = {
        "orders": param("scripts/data/orders.csv", help = "The CSV file of orders."),
        "review_from": param(1000.0, help = "Orders of this amount or more are held for review."),
    },
    steps = [
        loop(
            name = "triage",
            over = lambda ctx: csv.rows(ctx.variables["orders"]),
            var_name = "row",
            parallel = True,
            output_variable = "decided",
            steps = [
                parallel([check_region, check_quantity, check_price], name = "checks"),
                task(assess, output_variable = "assessed"),
                route(
                    on = "{{assessed.state}}",
                    routes = {
                        "invalid": decide("reject", "{{assessed.faults}}"),
                        "declined": decide("reject", "payment was declined"),
                        "paid": when(
                            "{{assessed.amount}} >= {{review_from}}",
                            then_steps = decide("hold", "large order, needs review"),
                            else_steps = decide("ship"),
                        ),
                    },
                    default = decide("hold", "payment is {{assessed.state}}"),
                ),
            ],
        ),
        loop(
            name = "reports",
            over = REGIONS,
            var_name = "region",
            step = task(report, guardrails = lists_each_order_once, max_retries = 0, output_file = "out/{{region}}.md"),
        ),
        save_rejects,
        summary,
    ],
)
