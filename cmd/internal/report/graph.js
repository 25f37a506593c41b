// The graph: patterns as boxes around their steps, each coloured by the worst status inside it.

for (const step of graph) Object.assign(step, { branches: [], counts: {} });
graph.forEach((step, index) => {
  step.index = index;
  if (step.parent >= 0) (graph[step.parent].branches[step.branch ?? 0] ??= []).push(step);
});
for (const task of tasks) {
  for (let step = graph[task.step]; step; step = graph[step.parent]) step.counts[task.status] = (step.counts[task.status] ?? 0) + 1;
}

const worst = step => statuses.find(status => step.counts[status]) ?? "unreached";
const troubled = step => !["completed", "skipped", "unreached"].includes(worst(step));

function summary(step) {
  const present = statuses.filter(status => step.counts[status]);
  if (present.length === 1 && step.counts[present[0]] === 1) return present[0];
  return present.map(status => `${number(step.counts[status])} ${status}`).join(", ") || "not reached";
}

// some draws the first items of a long list and the first that are in trouble, and a button for each gap.
function some(items, isTroubled, draw) {
  let plain = 40, bad = 20;
  const drawn = [];
  for (let i = 0; i < items.length;) {
    const from = i;
    while (i < items.length && plain <= 0 && !(bad > 0 && isTroubled(items[i]))) i++;
    if (i > from) {
      const hidden = items.slice(from, i);
      const gap = el("div", "stop", button("", () => gap.replaceWith(...some(hidden, isTroubled, draw)), `${number(hidden.length)} more`));
      drawn.push(gap);
    } else {
      if (plain-- <= 0) bad--;
      drawn.push(draw(items[i++]));
    }
  }
  return drawn;
}

function branchLabel(step, branch) {
  if (step.kind === "when") return ["then", "else"][branch];
  if (step.kind === "route") return step.keys?.[branch] ?? "default";
  return step.kind === "workflow" && branch === 1 && "cleanup";
}

function drawBranches(step) {
  const branches = step.branches.flatMap((steps, branch) => [{ steps, label: branchLabel(step, branch) }]);
  return el("div", branches.length > 6 ? "branches wide" : "branches", ...some(branches, ({ steps }) => steps.some(troubled), ({ steps, label }) =>
    el("div", "branch", label && el("div", "faint", label), el("div", "sequence", ...some(steps, troubled, child => el("div", "stop", drawStep(child)))))));
}

// Nested lists multiply, so past this many steps a pattern is drawn only when it is opened.
let stepsLeft = 1500;

function drawStep(step) {
  const list = () => listTasks({ step: step.index });
  const needs = step.needs && `after ${step.needs.map(index => graph[index].name).join(", ")}`;
  stepsLeft--;
  if (step.kind === "task") {
    const node = button(`node ${worst(step)}`, list, el("b", "", step.name), el("small", "", summary(step)), needs && el("small", "faint", needs));
    node.title = `${step.code}: ${step.label ?? ""}`;
    return node;
  }
  const kind = step.concurrent && step.kind !== "parallel" ? `parallel ${step.kind}` : step.kind;
  const about = [kind !== step.name && kind, step.code !== "constant" && step.label?.slice(0, 80)].filter(Boolean).join(" · ");
  const closed = button("", () => { stepsLeft = 1500; closed.replaceWith(drawBranches(step)); }, summary(step));
  return el("div", `pattern ${worst(step)}`, button("link", list, step.name, " ", el("small", "", about)), stepsLeft > 0 ? drawBranches(step) : el("div", "", closed));
}

byId("graph").append(drawBranches(graph[0]));
