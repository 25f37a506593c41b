// The graph: patterns as boxes around their steps, each marked with the worst status inside it.

// linkSteps gives each step its index and its lists of children.
function linkSteps(steps) {
  steps.forEach((step, index) => {
    const parent = steps[step.parent];
    const inLoop = Boolean(parent) && (parent.inLoop || parent.kind === "loop" || parent.kind === "repeat");
    Object.assign(step, { index, inLoop, branches: [], counts: step.counts ?? {} });
    if (parent) (parent.branches[step.branch ?? 0] ??= []).push(step);
  });
}

const worstOf = step => statuses.find(status => step.counts[status]) ?? "unreached";
const needsAttention = step => !["completed", "skipped", "unreached"].includes(worstOf(step));

class Graph {
  #opened = new Set();
  // Nested lists multiply, so past some steps a pattern is drawn only when it is opened.
  #stepsLeft = 0;

  constructor(page) {
    this.page = page;
  }

  draw() {
    this.#stepsLeft = 1000;
    return section("graph", "Steps", null, el(".graph", this.#branches(this.page.run.steps[0])));
  }

  #open(key) {
    this.#opened.add(key);
    this.page.draw();
  }

  // some draws the first items of a long list and the first that need attention, and a button for each gap.
  #some(list, items, isUrgent, draw) {
    const few = 30;
    let plainLeft = few;
    let urgentLeft = 10;
    const drawn = [];
    for (let at = 0; at < items.length;) {
      const key = `${list}:${at}`;
      if (this.#opened.has(key)) plainLeft = 10 * few;
      const isShown = i => plainLeft > 0 || urgentLeft > 0 && isUrgent(items[i]);
      if (isShown(at)) {
        if (plainLeft > 0) plainLeft--;
        else urgentLeft--;
        drawn.push(el(".stop", draw(items[at++])));
        continue;
      }
      const from = at;
      while (at < items.length && !isShown(at)) at++;
      drawn.push(el(".stop", button(".more", () => this.#open(key), `${number(at - from)} more`)));
    }
    return drawn;
  }

  #branches(step) {
    const branches = step.branches.flatMap((steps, branch) => [{ steps, branch }]);
    const drawBranch = ({ steps, branch }) => [
      el(".branch-name", branchName(step, branch)),
      el(".sequence", this.#some(`${step.index}.${branch}`, steps, needsAttention, child => this.#step(child))),
    ];
    const isUrgent = ({ steps }) => steps.some(needsAttention);
    return el(branches.length > 4 ? ".branches.many" : ".branches",
      this.#some(step.index, branches, isUrgent, drawBranch));
  }

  #step(step) {
    this.#stepsLeft--;
    const status = worstOf(step);
    const choose = () => this.page.showStep(step);
    if (step.kind === "task") {
      const needs = step.needs?.map(index => this.page.run.steps[index].name);
      return el(`button.node.${status}`, { type: "button", onclick: choose },
        el("b", icon(status), step.name),
        el("small", stepResult(step, this.page.run)),
        needs && el("small", `after ${needs.join(", ")}`));
    }
    const isOpen = this.#stepsLeft > 0 || this.#opened.has(step.index);
    const failedInside = sum(step.branches.flat().map(child => child.counts.failed ?? 0));
    const failedItself = step.counts.failed > failedInside;
    return el(failedItself ? ".pattern.failed" : ".pattern",
      button(".title", choose, failedItself && icon("failed"), el("b", step.name),
        el("small", patternResult(step, this.page.run))),
      isOpen ? this.#branches(step) : button(".more", () => this.#open(step.index), "Show its steps"));
  }
}

function branchName(step, branch) {
  if (step.kind === "when") return ["then", "else"][branch];
  if (step.kind === "route") return step.keys?.[branch] ?? "default";
  return step.kind === "workflow" && branch === 1 && "cleanup";
}

// stepTime is a step's time from its first task to its last. Inside a loop it is the sum of its tasks' times.
function stepTime(step, run) {
  if (!step.began || step.counts.interrupted || step.counts.waiting) return "";
  if (step.inLoop) return `${duration(step.busy ?? 0)} in all`;
  return step.counts.running ? `${duration(run.end - step.began)}…` : took(step, run.end);
}

function stepResult(step, run) {
  const present = statuses.filter(status => step.counts[status]);
  if (present.length === 0) return run.progress < 1 ? "…" : "not reached";
  const time = stepTime(step, run);
  if (!step.inLoop) return [!(step.counts.completed && time) && present[0], time].filter(Boolean).join(" · ");
  const count = status => el("span.count", { role: "img", "aria-label": `${step.counts[status]} ${status}` },
    icon(status), number(step.counts[status]));
  return [present.toReversed().map(count), time];
}

function patternResult(step, run) {
  const kind = step.concurrent && step.kind === "loop" ? "parallel loop" : step.kind;
  const isDecision = step.kind === "when" && step.code !== "constant";
  return [
    kind !== step.name && kind,
    isDecision && step.label?.slice(0, 60),
    step.iterations && counted(step.iterations, step.kind === "repeat" ? "round" : "item"),
    stepTime(step, run),
    step.usage?.total_tokens && counted(step.usage.total_tokens, "token"),
    step.usage?.total_tokens && money(step.usage.cost),
  ].filter(Boolean).join(" · ");
}
