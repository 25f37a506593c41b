# Each chunk is a script with one fault, which a comment on the offending line
# describes with a regular expression. A chunk that defines main is also run.

x = f"hello {name}"  ### hint: .*format
---
def f():
    try:  ### hint: .*catch
        pass
---
def f():
    raise ValueError("no")  ### hint: .*fail
---
import os  ### hint: .*load
---
from praisonaiagents import AgentFlow  ### hint: .*load
---
class Order:  ### hint: .*struct
    pass
---
x = 1
y = x is None  ### hint: .*==
---
def f(ctx: dict) -> str:  ### hint: .*annotation
    pass
---
x = sum(n for n in [1])  ### hint: .*\[
---
x = 2 ** 3  ### hint: .*pow
---
x = paralel([])  ### undefined: paralel.*parallel
---
x = task(lambda ctx: 1, max_retrys = 1)  ### unexpected keyword argument "max_retrys".*max_retries
---
x = task(lambda ctx: 1, on_error = "contine")  ### for parameter on_error: .*continue
---
x = task(lambda ctx: 1, max_retries = -1)  ### for parameter max_retries: got -1, want at least 0
---
x = task(lambda ctx: 1, timeout = "soon")  ### for parameter timeout: "soon" is not a duration
---
x = task(lambda: 1)  ### must take one argument, ctx
---
x = task(name = "bodiless")  ### missing argument
---
x = loop(lambda ctx: 1, over = 3)  ### loop: for parameter over: got int, want a list
---
x = loop(lambda ctx: 1)  ### missing argument for over, from_csv, from_table or from_file
x = loop(lambda ctx: 1, from_table = "a.xls")  ### save the workbook as .xlsx
x = loop(lambda ctx: 1, from_table = "a.csv", sheet = "A")  ### has no sheets
x = loop(lambda ctx: 1, from_csv = "a.csv", sheet = "A")  ### sheet needs from_table
---
x = loop(lambda ctx: 1, over = [1], from_file = "a")  ### got both over and from_file
---
x = workflow([lambda ctx: 1, "step"])  ### steps\[1\]: got string, want a step
---
x = when("{{a}} >", [])  ### when: for parameter condition
---
x = repeat(lambda ctx: 1, until = "done")  ### a bare word is text
---
x = workflow([], hooks = {"on_step_strat": print})  ### no hook "on_step_strat".*on_step_start
---
x = param(1, type = str)  ### for parameter default: got int, want string
---
x = lambda ctx: 1
for _ in range(6):
    x = parallel([x])  ### Maximum nesting depth \(5\) exceeded
---
x = lambda ctx: 1
for _ in range(300):
    x = workflow([x])  ### graph depth limit exceeded
---
x = lambda ctx: 1
for _ in range(60):
    x = workflow([x, x])  ### graph size limit exceeded
---
a = task(lambda ctx: 1, name = "a", context = "b")
b = task(lambda ctx: 1, name = "b", context = "a")
main = team([a, b])  ### cycle: a -> b -> a
---
a = task(lambda ctx: 1, name = "same")
b = task(lambda ctx: 1, name = "same")
c = task(lambda ctx: 1, context = [a, b])  ### two tasks named same
main = workflow([a, b, c])
---
a = task(lambda ctx: 1, name = "a", context = "b")  ### cannot have run by then
main = workflow([a, task(lambda ctx: 1, name = "b")])
---
main = workflow([when("{{scroe}} > 1", [])], variables = {"score": 1})  ### unknown variable "scroe".*score
---
load("missing.star", "x")  ### missing.star
---
def handler(ctx):
    return ctx.previous_reslt  ### previous_result(?s).*step: loop\[0\]/handler
main = workflow([loop(handler, over = [1])])
---
def handler(ctx):
    return ctx.variables["itme"]  ### "itme" not in variables.*item
main = workflow([loop(handler, over = [1])])
---
def handler(ctx):
    ctx.variables["x"] = 1  ### read-only: return step_result
main = workflow([handler])
---
seen = []
def handler(ctx):
    seen.append(1)  ### frozen list(?s).*hint: .*step_result
main = workflow([handler])
---
def handler(ctx):
    ctx.previous_result.append(1)  ### frozen list
main = workflow([lambda ctx: [], handler])
---
def handler(ctx):  ### what handler returned: .*function
    return {"f": handler}
main = workflow([handler])
---
def handler(ctx):  ### what handler returned: .*1,?000
    v = []
    for _ in range(1001):
        v = [v]
    return v
main = workflow([handler])
---
def handler(ctx):
    return workflow([]).start()  ### use the workflow as a step
main = workflow([handler])
---
def judge(result):  ### guardrail judge returned string, want a bool
    return "no"
main = workflow([task(lambda ctx: 1, guardrail = judge)])
---
def forever(n):
    return forever(n + 1)  ### call depth limit exceeded
main = workflow([task(lambda ctx: catch(forever, 0), on_error = "continue")])
---
main = workflow([
    lambda ctx: "N/A",
    when("{{previous_output}} > 3", []),  ### N/A
])
---
main = workflow([
    repeat(lambda ctx: 1, until = "{{previous_output}} == 2", max_iterations = 3),  ### did not hold in 3 iterations
])
---
x = task(
    lambda ctx: 1,
    max_retry = 1,  ### unexpected keyword argument "max_retry"
)
---
x = loop(
    step = task(lambda ctx: 1, name = "fine"),
    over = [1],
    name = 3,  ### loop: for parameter name
)
---
main = task(
    name = "greet",
    run = "echo {{ nobody }}",  ### unknown variable "nobody"
)
---
x = "%.2f" % "1.5"  ### want a number: convert it with float
---
x = json.dumps(1)  ### hint: .*encode
---
x = int("3\n")  ### hint: .*strip
---
x = [2, 1].sort()  ### hint: .*sorted
---
x = {"a": 1}.size  ### hint: .*brackets
---
x = {**{}}  ### hint: .*a \| b
---
x = {1, 2}  ### hint: .*set\(
---
x = "\d"  ### hint: .*raw string
---
@task  ### hint: .*decorators
---
x = parallel([print], 2, max_workers = 3)  ### got multiple values for parameter max_workers
---
x = when("{{state}} == done or skipped", print)  ### skipped is compared with nothing
---
main = workflow([when("state == 'done'", print)], variables = {"state": "done"})  ### write \{\{state\}\}
---
main = workflow([task(print, should_run = "not dry")], variables = {"dry": False})  ### write \{\{dry\}\}
---
main = workflow([route({"bug": print}, on = "row.kind")], variables = {"row": {"kind": "bug"}})  ### write \{\{row.kind\}\}
---
x = task(run = "deploy", env = {"AUTH": 'Bearer secret("TOKEN")'})  ### a secret cannot be formatted into text
---
main = loop(lambda ctx: sh.run("echo {{item}}"), over = ["a"])  ### nothing fills in \{\{item\}\}
---
x = when("error or warning in {{log}}", print)  ### error is compared with nothing
---
x = when("{{code}} == 1 or 2", print)  ### 2 is compared with nothing
---
x = when("{{state}} == not approved", print)  ### operator's word in quotes
