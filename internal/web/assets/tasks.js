// The list of tasks, a window at a time, with its search, filters and order.

const windowSize = 50;
const noFilter = { status: null, step: null, group: null, search: null, at: null, offset: null };
const orders = { "": "In order", slowest: "Slowest first", latest: "Latest first", tokens: "Most tokens first" };

function taskQuery() {
  return {
    status: view.get("status"),
    step: Number(view.get("step")),
    group: Number(view.get("group")),
    search: view.get("search").trim(),
    sort: view.get("sort"),
    offset: Number(view.get("offset")),
    ...view.period("at"),
  };
}

function drawTasks(run, found) {
  const tools = el(".tools",
    el("input", {
      type: "search",
      id: "search",
      placeholder: "Search paths, items, outputs, errors",
      "aria-label": "Search the tasks",
      liveValue: view.get("search"),
      oninput: event => view.replace({ search: event.target.value, offset: null }),
    }),
    el("select", {
      id: "sort",
      "aria-label": "Order",
      liveValue: view.get("sort"),
      onchange: event => view.go({ sort: event.target.value, offset: null }),
    }, Object.entries(orders).map(([value, name]) => el("option", { value }, name))));
  return section("tasks", "Tasks", tools,
    el(".filters", statusFilters(run), otherFilters(run)),
    el(".rows.tasks",
      el(".row.heading", { "aria-hidden": "true" }, el(""), el("", "Task"), el("", "Result"), el(".time", "Took")),
      found.tasks.map(task => taskRow(run, task))),
    found.total === 0 && el("p.empty",
      Object.keys(noFilter).some(view.get) ? "No task matches." : "No task has run yet."),
    pager(found.offset, found.tasks.length, found.total));
}

function statusFilters(run) {
  const step = run.steps[Number(view.get("step"))] ?? run.steps[0];
  const counts = { "": sum(Object.values(step.counts)), ...step.counts, retried: step.retried, former: run.former };
  const names = { "": "All", former: "no longer in the run" };
  const chosen = view.get("status");
  const offered = ["", ...statuses, "retried", "former"].filter(status => counts[status] || !status || status === chosen);
  return el(".chips", offered.map(status =>
    toggle(status || "all", status === chosen, () => view.go({ status, offset: null }),
      statuses.includes(status) && icon(status), names[status] ?? status, el("small", number(counts[status] ?? 0)))));
}

// otherFilters shows the filters that were set elsewhere on the page, each as a button that removes it.
function otherFilters(run) {
  const step = run.steps[view.get("step")];
  const at = view.period("at");
  const names = {
    step: step && `in ${step.place}`,
    group: view.get("group") && "with this cause",
    at: at && `under way at ${duration(at.from)} (${dateTime(timeOf(run, at.from))})`,
  };
  const remove = name => {
    document.getElementById("tasks-title").focus({ preventScroll: true });
    view.go({ [name]: null, offset: null });
  };
  return el(".chips", Object.entries(names).map(([name, text]) =>
    text && toggle(name, true, () => remove(name), text, icon("close"))));
}

// taskLink opens a task without scrolling the page.
function taskLink(selector, task, ...children) {
  const change = { task: task.id ?? task.path };
  const onclick = event => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    view.go(change);
  };
  return el(`a${selector}`, { href: view.link(change), onclick }, children);
}

function taskRow(run, task) {
  return taskLink(`.row.${task.status}`, task,
    el("", { role: "img", "aria-label": task.status, title: task.status }, icon(task.status)),
    el(".name",
      pathText(task.path),
      task.tries > 1 && el("span.tag", `${task.tries} tries`),
      task.undone && el("span.tag", "undone"),
      task.items && el("small.item", task.items.at(-1))),
    el(task.error ? ".result.error" : ".result", resultOf(task)),
    el(".time", took(task, run.end), task.usage?.total_tokens && el("small", counted(task.usage.total_tokens, "token"))));
}

function resultOf(task) {
  if (task.by_hand) return "done by hand";
  if (task.wait?.answer) return answerText(task.wait);
  if (task.status === "waiting") return waitText(task.wait);
  if (task.reply) return task.reply.length > 70 ? `…${task.reply.slice(-70)}` : task.reply;
  return task.error || task.output || (task.status === "completed" ? "" : task.status);
}

// pager keeps its buttons when they lead nowhere, so that they keep the focus.
function pager(offset, shown, total) {
  const turn = (id, name, to) => {
    const isPossible = to !== offset && to < total;
    const onclick = () => isPossible && view.go({ offset: to });
    return el("button.small", { type: "button", id, "aria-disabled": String(!isPossible), onclick }, name);
  };
  return el("footer",
    el("span.faint", { id: "shown", role: "status" },
      total > 0 && `${number(offset + 1)} to ${number(offset + shown)} of ${number(total)}`),
    total > windowSize && el(".tools",
      turn("previous", "Previous", Math.max(0, offset - windowSize)),
      turn("next", "Next", offset + windowSize)));
}
