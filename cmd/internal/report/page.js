"use strict";
// The run's data, shared helpers, and the top of the page. The other scripts follow this one.

const data = JSON.parse(document.getElementById("data").textContent);
const { run, graph, sessions, tasks } = data;
const byId = id => document.getElementById(id);
// Worst first.
const statuses = ["failed", "interrupted", "running", "waiting", "cancelled", "completed", "skipped"];

// el is the only way that text reaches the page, and never parses it.
function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function button(className, onclick, ...children) {
  return Object.assign(el("button", className, ...children), { onclick });
}

const number = n => n.toLocaleString("en-US");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

function duration(micros, decimals = 1) {
  const seconds = Math.floor(micros / 1e6);
  if (micros < 1) return "<1 µs";
  if (micros < 1e3) return `${Math.round(micros)} µs`;
  if (micros < 1e6) return `${+(micros / 1e3).toFixed(decimals)} ms`;
  if (seconds < 60) return `${+(micros / 1e6).toFixed(decimals + 1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  return `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
}

const clock = micros => new Date(Date.parse(run.started) + micros / 1e3).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });

// Each attempt gets a start and an end in working time, which leaves out the gaps between sessions.
const attempts = tasks.flatMap(task => (task.attempts ??= []));
for (const session of sessions) session.last = session.to ?? session.from;
for (const attempt of attempts) {
  const session = attempt.session = sessions.findLast(s => s.from <= attempt.from) ?? sessions[0];
  session.last = Math.max(session.last, attempt.to ?? attempt.from);
}
if (run.status === "running") sessions.at(-1).last = Math.max(sessions.at(-1).last, data.now);
let worked = 0;
for (const session of sessions) {
  session.start = worked;
  worked += session.last - session.from;
}
for (const task of tasks) {
  task.status ??= "completed";
  for (const attempt of task.attempts) {
    const { session } = attempt;
    attempt.task = task;
    attempt.status ??= "completed";
    attempt.start = Math.max(attempt.from - session.from + session.start, 0);
    attempt.end = (attempt.to ?? session.last) - session.from + session.start;
  }
  task.start = task.attempts[0]?.start ?? Infinity;
  task.took = task.attempts.reduce((sum, attempt) => sum + attempt.end - attempt.start, 0);
  task.retries = task.attempts.slice(0, -1).filter(attempt => attempt.status === "failed").length;
}

function tally(list) {
  const counts = {};
  for (const task of list) counts[task.status] = (counts[task.status] ?? 0) + 1;
  return counts;
}

function showHeader() {
  const total = (list, amount) => list.reduce((sum, item) => sum + amount(item), 0);
  const [prompt, completion, tokens] = [0, 1, 2].map(i => total(tasks, task => task.tokens?.[i] ?? 0));
  byId("workflow").textContent = run.workflow === "workflow" ? run.script : run.workflow;
  byId("status").replaceWith(el("span", `pill ${run.status}`, run.status));
  byId("origin").textContent = `Run ${run.run_id} of ${run.script}, started ${clock(0)}`;
  const facts = {
    "Working time": duration(worked),
    "Tasks": number(tasks.length),
    "Failed": number(tally(tasks).failed ?? 0),
    "Retries": number(total(tasks, task => task.retries)),
    "Resumes": sessions.length > 1 && number(sessions.length - 1),
    "Tokens": number(Math.max(tokens, run.usage.total_tokens)),
    "Prompt + completion": tokens > 0 &&
      `${number(Math.max(prompt, run.usage.prompt_tokens))} + ${number(Math.max(completion, run.usage.completion_tokens))}`,
  };
  for (const [name, value] of Object.entries(facts)) {
    if (value) byId("facts").append(el("div", "", el("dt", "", name), el("dd", "", value)));
  }
}

// showErrors puts what halted the run first, and groups the other failures by step.
function showErrors() {
  const most = 8, failed = tasks.filter(task => task.status === "failed"), reason = run.status === "failed" && run.failure_reason;
  const halt = reason && failed.find(task => reason.startsWith(`step ${task.path} failed: `));
  const groups = new Map(halt ? [[halt.step, [halt]]] : []);
  for (const task of failed) {
    if (!groups.has(task.step)) groups.set(task.step, []);
    if (task !== halt) groups.get(task.step).push(task);
  }
  const cards = [...groups.values()].slice(0, most).map(([first, ...alike]) => {
    const pos = graph[first.step]?.pos;
    const about = [first === halt && "halted the run", alike.length && `and ${counted(alike.length, "more failure")} of this step`, pos && `${pos.file}:${pos.line}`];
    return el("div", "card failed",
      el("p", "", button("link", () => listTasks({ step: first.step, status: "failed" }), first.path || run.workflow),
        el("span", "faint", ...about.filter(Boolean).map(text => ` · ${text}`))),
      el("pre", "", first.error));
  });
  if (reason && !halt && !failed.some(task => task.error === reason)) cards.unshift(el("div", "card failed", el("pre", "", reason)));
  if (groups.size > most) cards.push(button("link", () => listTasks({ status: "failed" }), `All ${counted(failed.length, "failure")}`));
  byId("errors").append(...cards);
  byId("errors").hidden = !cards.length;
}

function showValues() {
  for (const [id, text] of [["variables", data.variables === "{}" ? "" : data.variables], ["output", data.output]]) {
    byId(id).append(el("pre", "card", text));
    byId(id).hidden = !text;
  }
}

showHeader();
showErrors();
showValues();
