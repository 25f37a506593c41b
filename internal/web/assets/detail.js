// One task, in a panel over the page.

const codeNames = { command: "Command, as written", agent: "Prompt, as written", function: "Function" };

function drawDetail(run, task) {
  const step = run.steps[task.step];
  return el(".detail", { key: task.id ?? task.path },
    facts(".facts", [
      ["Status", badge(task.status)],
      ["Began", task.began && dateTime(timeOf(run, task.began))],
      ["Took", took(task, run.end)],
      ["Model", Object.keys(task.usage?.models ?? {}).join(", ")],
      ["Tokens", tokens(task.usage)],
      ["Cost", task.usage?.total_tokens && (money(task.usage.cost) || "unknown")],
      ["Declared at", position(step?.pos)],
    ]),
    task.id && el("p.note", "It ran before a resume, and is no longer part of the run."),
    task.by_hand && el("p.note", "A resume marked it as done by hand."),
    task.undone && el("p.note", "It has been undone."),
    task.status === "interrupted" && el("p.note", "Its process ended before it did."),
    (task.items ?? []).map((item, i) => part(i === task.items.length - 1 ? "Item" : "Item of an outer loop", item)),
    task.wait && [el("h3", "Wait"), el("p.question", waitText(task.wait))],
    task.wait?.answer &&
      [el("h3", "Answer"), el("p.question", answerText(task.wait), ` (${dateTime(task.wait.answer.at)})`)],
    task.error && [el("h3", "Error"), failureText(task)],
    part("Output", task.output),
    task.reply && [el("h3", "The reply so far"), el(".reply", block(task.reply))],
    task.attempts && drawAttempts(run, task.attempts),
    codeNames[step?.code] && part(codeNames[step.code], step.label));
}

const part = (name, text, selector) => text && [el("h3", name), block(text, selector)];

// failureText shows a task's error, and the line that raised it.
function failureText({ error, cause }) {
  return el(".failure",
    block(error, ".error"),
    cause?.hint && el("p", cause.hint),
    position(cause?.pos) && el(".where", el("span.path", position(cause.pos)), cause.source && el("code", cause.source)),
    cause?.callers?.map(frame => el(".where", el("span.path", position(frame.pos)), `called from ${frame.function}`)));
}

function waitText(wait) {
  if (wait?.kind === "sleep") return `Sleeps until ${dateTime(wait.deadline)}`;
  if (wait?.kind === "signal") return `Waits for the signal ${wait.names.join(" or ")}`;
  return wait?.message ?? "Waits for a resume";
}

function answerText(wait) {
  const { answer, kind } = wait;
  const by = answer.by ? ` by ${answer.by}` : "";
  if (kind === "sleep") return `Slept until ${dateTime(wait.deadline ?? answer.at)}`;
  if (answer.timed_out) return `Timed out: ${waitText(wait)}`;
  if (kind === "signal") return `The signal ${answer.signal} was sent${by}: ${answer.value ?? ""}`;
  if (kind === "ask") return `Answered${by}: ${answer.value ?? ""}`;
  return `${answer.approved ? "Approved" : "Rejected"}${by}: ${answer.comment || wait.message}`;
}

function drawAttempts(run, attempts) {
  return [el("h3", attempts.length > 1 ? "Attempts" : "Attempt"), attempts.map((attempt, i) =>
    el("details.attempt", { open: i === attempts.length - 1 || attempts.length <= 3 && !attempt.superseded },
      el("summary",
        icon(attempt.status),
        el("b", `Attempt ${attempt.number}`),
        el("span.faint", [
          attempt.status,
          took(attempt, run.end),
          dateTime(timeOf(run, attempt.began)),
          attempt.superseded && "set aside by a resume",
        ].filter(Boolean).join(" · "))),
      attempt.transcript?.map(drawNote),
      part("Output", attempt.transcript?.some(note => note.text === attempt.output) ? "" : attempt.output),
      part("Error", attempt.error, ".error")))];
}

const roleNames = { system: "Instructions", user: "Message", assistant: "Reply", tool: "Tool's result" };

// drawNote shows one message, reply or tool's result, or one output of a command.
function drawNote(note) {
  const about = [
    roleNames[note.role] && note.name,
    tokens(note.usage) && counted(note.usage.total_tokens, "token"),
    tokens(note.usage) && money(note.usage.cost),
    note.from && `from the ${note.from}`,
  ];
  return el(note.role === "assistant" ? ".message.reply" : ".message",
    el("h3", el("b", roleNames[note.role] ?? note.role), about.filter(Boolean).map(fact => ` · ${fact}`)),
    note.text && block(note.text),
    note.attachments?.map(attachment => el("p.faint", `Attached: ${attachment}`)),
    note.tool_calls?.map(call => el("pre", el("b", `Calls ${call.name} `), indented(call.arguments))),
    note.error && block(note.error, ".error"));
}
