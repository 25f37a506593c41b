// The list of tasks, a page at a time, with its filters.

const pageSize = 100;
const orders = {
  "Graph order": null,
  "First started": (a, b) => a.start - b.start || 0,
  "Slowest": (a, b) => b.took - a.took,
  "Most attempts": (a, b) => b.attempts.length - a.attempts.length,
  "Most tokens": (a, b) => (b.tokens?.[2] ?? 0) - (a.tokens?.[2] ?? 0),
};
let filter = {}, listed = [], page = 0;

// listTasks shows the tasks that match any of: a status, a step with all inside it, one task.
function listTasks(wanted) {
  byId("search").value = "";
  applyFilter(wanted);
  byId("tasks").scrollIntoView();
}

function isInside(task, index) {
  let at = task.step;
  while (at > index) at = graph[at].parent;
  return at === index;
}

function applyFilter(wanted) {
  filter = wanted;
  const query = byId("search").value.trim().toLowerCase(), order = orders[byId("order").value];
  const mentions = text => text?.toLowerCase().includes(query);
  const found = (filter.task ? [filter.task] : tasks).filter(task => (filter.step === undefined || isInside(task, filter.step)) &&
    (!query || [task.path, task.output, task.error].some(mentions) || task.attempts.some(attempt => mentions(attempt.error))));
  listed = found.filter(task => !filter.status || (filter.status === "retried" ? task.retries : task.status === filter.status));
  if (order) listed.sort(order);
  showFilters({ ...tally(found), retried: found.filter(task => task.retries).length });
  showPage(0);
}

function showFilters(counts) {
  const chip = (tone, text, pressed, next) => {
    const element = button(tone, () => applyFilter(next), text);
    element.setAttribute("aria-pressed", pressed);
    return element;
  };
  const chips = [...statuses, "retried"].filter(status => counts[status] || status === filter.status).map(status => {
    const pressed = status === filter.status;
    return chip(status, `${number(counts[status] ?? 0)} ${status}`, pressed, { ...filter, status: pressed ? undefined : status });
  });
  if (filter.task || filter.step !== undefined) chips.unshift(chip("", `${filter.task?.path ?? graph[filter.step]?.place ?? "removed steps"} ✕`, true, {}));
  byId("filters").replaceChildren(...chips);
}

function showPage(wanted) {
  page = wanted;
  const from = page * pageSize, shown = listed.slice(from, from + pageSize), theirs = shown.flatMap(task => task.attempts);
  // The bars span the time of this page's tasks, so that short ones can be told apart.
  const start = theirs.reduce((least, a) => Math.min(least, a.start), worked), end = theirs.reduce((most, a) => Math.max(most, a.end), start);
  byId("span").replaceChildren(...(theirs.length ? [start, end] : []).map(time => el("span", "", duration(time, 2))));
  byId("rows").replaceChildren(...shown.map(task => drawTask(task, start, Math.max(end - start, 1))));
  byId("shown").textContent = shown.length ? `${number(from + 1)} to ${number(from + shown.length)} of ${number(listed.length)}` : "No task matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = from + pageSize >= listed.length;
  if (listed.length === 1) byId("rows").firstChild.open = true;
}

function drawTask(task, start, length) {
  const bars = task.attempts.slice(-pageSize).map(attempt => {
    const bar = el("i", toneOf(attempt));
    bar.style.left = `${(attempt.start - start) / length * 98}%`;
    bar.style.width = `${(attempt.end - attempt.start) / length * 98}%`;
    return bar;
  });
  const tries = task.attempts.length > 1 && el("span", "faint", ` ×${task.attempts.length}`);
  const row = el("details", "", el("summary", "row",
    el("span", `toned ${task.status}`, task.status), el("span", "", task.path || run.workflow, tries), el("span", "track", ...bars),
    el("span", "", bars.length && duration(task.took)), el("span", "", task.tokens && number(task.tokens[2])),
    el("code", task.error ? "toned failed" : "faint", (task.error ?? task.note ?? task.output)?.slice(0, 200))));
  row.addEventListener("toggle", () => row.append(drawDetail(task)), { once: true });
  return row;
}

function drawDetail(task) {
  const step = graph[task.step], part = (title, text) => text ? [el("h3", "", title), el("pre", "", text)] : [];
  const rows = task.attempts.map((attempt, i) => el("tr", "", ...[
    `#${i + 1}`, el("span", `toned ${toneOf(attempt)}`, attempt.status, attempt.superseded && ", set aside by a resume"), clock(attempt.from),
    attempt.to === undefined ? "" : duration(attempt.end - attempt.start), attempt.tokens && counted(attempt.tokens, "token"), el("pre", "", attempt.error),
  ].map(cell => el("td", "", cell))));
  return el("div", "detail",
    ...part("Path", task.path), ...part("Error", task.error), ...part("Note", task.note), ...part("Output", task.output),
    ...part("Tokens", task.tokens && `${number(task.tokens[0])} prompt + ${number(task.tokens[1])} completion`),
    ...part(`The ${step?.code}${step?.pos ? `, at ${step.pos.file}:${step.pos.line}` : ""}`, step?.label),
    rows.length && el("h3", "", "Attempts"), el("table", "", ...rows.slice(-1000)));
}

byId("order").append(...Object.keys(orders).map(name => el("option", "", name)));
byId("order").onchange = byId("search").oninput = () => applyFilter(filter);
for (const [id, change] of [["previous", -1], ["next", 1]]) {
  byId(id).onclick = () => {
    showPage(page + change);
    byId("tasks").scrollIntoView();
  };
}
applyFilter({});
