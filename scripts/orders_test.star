"""Tests of orders.star, on made-up orders. What they write stays in memory.

    starflow test scripts/orders_test.star
"""

load("orders.star", "main")

def order(number, **changes):
    return {"order": number, "region": "North", "item": "Lamp", "quantity": "2", "unit_price": "10.50", "payment": "paid"} | changes

def run(orders, mocks = {}):
    csv.write("week.csv", orders)
    return main.start(variables = {"orders": "week.csv", "review_from": 100}, mocks = mocks)

def test_decisions():
    result = run([order("1"), order("2", quantity = "10"), order("3", payment = "declined"), order("4", region = "Mars")])
    assert.eq([o["decision"] for o in result["variables"]["decided"]], ["ship", "hold", "reject", "reject"])
    assert.contains(fs.read("out/north.md"), "To ship: 21.00")
    assert.eq([row["order"] for row in csv.read("out/rejected.csv")], ["3", "4"])

def test_an_order_is_never_shipped_twice():
    result = run([order("1"), order("1")])
    assert.eq(result["status"], "failed")
    assert.contains(result["failure_reason"], "order 1 is listed twice")

def test_a_check_that_is_down_for_a_moment_is_retried():
    result = run([order("1")], mocks = {"check_price": lambda ctx: fail("no connection") if ctx.attempt < 3 else None})
    assert.eq(result["status"], "completed")
    assert.eq([step["retries"] for step in result["steps"] if step["step"] == "check_price"], [2])
