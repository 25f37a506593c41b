// The page of one run.
//
// Its source has summary(), tasks(query), task(query) and timeline(query), which may give promises. On the
// server, its controls have actions(run), notice(run) and answerForm(task), which give elements.

class RunPage {
  run = null;
  #version = 0;
  #updates = 0;
  #graph = new Graph(this);
  #timeline = new Timeline(this);

  constructor(root, source, controls = {}) {
    Object.assign(this, { root, source, controls });
    this.tasks = new Question(source.tasks);
    this.lanes = new Question(source.timeline);
    this.detail = new Question(source.task);
  }

  // refresh takes in the run as it is now.
  async refresh() {
    const run = await this.source.summary();
    linkSteps(run.steps);
    this.run = run;
    this.#version++;
    await this.update();
  }

  // update shows what the address asks for.
  async update() {
    if (!this.run) return;
    const task = view.get("task");
    const update = ++this.#updates;
    const answers = Promise.all([
      this.tasks.put(taskQuery(), this.#version),
      this.lanes.put(this.#timeline.query(), this.#version),
      this.detail.put(task ? { task } : null, this.#version),
    ]);
    const slow = setTimeout(() => document.getElementById("tasks")?.setAttribute("aria-busy", "true"), 200);
    await answers;
    clearTimeout(slow);
    if (update === this.#updates) this.draw();
  }

  showStep(step) {
    const isOneTask = step.kind === "task" && !step.inLoop && worstOf(step) !== "unreached";
    if (isOneTask) view.go({ task: step.place });
    else this.#list({ step: step.index });
  }

  #list(filter) {
    jumpTo("tasks");
    view.go({ ...noFilter, ...filter });
  }

  draw() {
    const { run } = this;
    const detail = this.detail.answer;
    const task = view.get("task");
    const error = this.tasks.error ?? this.lanes.error;
    if (this.root.isConnected) document.title = `${runTitle(run)} · ${run.status} · Starflow`;
    show(this.root,
      this.#heading(),
      run.progress < 1 && el("p.note", { role: "status" },
        `This is the first ${Math.floor(100 * run.progress)}% of a long run. The rest is being read.`),
      error && el("p.note.failed", { role: "alert" }, error.message),
      this.controls.notice?.(run),
      this.#waiting(),
      this.#stop(),
      this.#failures(),
      this.#values(),
      this.#graph.draw(),
      this.#timeline.draw(this.lanes.answer ?? []),
      drawTasks(run, this.tasks.answer ?? { total: 0, offset: 0, tasks: [] }),
      modal(".panel", "task", pathText(detail?.path ?? task),
        task && (detail ? drawDetail(run, detail) : el("p.empty", this.detail.error?.message))));
  }

  #heading() {
    const { run } = this;
    const { counts, usage } = run.steps[0];
    const spent = run.ended ? run.usage : usage; // The run's own figure is that of its last end.
    const total = sum(Object.values(counts));
    const present = statuses.filter(status => counts[status]).toReversed();
    return el("header.run",
      el(".title",
        el("", el("h1", { tabindex: -1 }, runTitle(run), badge(run.status)),
          el("p.faint", run.script, " · ", run.run_id)),
        el(".tools", this.controls.actions?.(run))),
      facts(".figures", [
        ["Started", dateTime(run.started)],
        runTime(run),
        ["Tasks", number(total)],
        ["Failed", counts.failed && number(counts.failed)],
        ["Resumes", run.sessions.length > 1 && run.sessions.length - 1],
        ["Tokens", spent?.total_tokens ? number(spent.total_tokens) : ""],
        ["Cost", spent?.total_tokens ? money(spent.cost) || "unknown" : ""],
      ]),
      el(".meter", { "aria-hidden": "true" },
        present.map(status => el(`i.${status}`, { style: `flex:${counts[status] / total}` }))));
  }

  #waiting() {
    const { waiting, steps, advice } = this.run;
    const more = (steps[0].counts.waiting ?? 0) - waiting.length;
    const all = more > 0 && button(".small", () => this.#list({ status: "waiting" }), `List ${number(more)} more`);
    return waiting.length > 0 && section("waiting", "Waiting", all, waiting.map(task =>
      el("article.entry.asking", { key: task.path }, waitingText(task, taskLink("", task, pathText(task.path))),
        this.controls.answerForm?.(task))),
    advice && el(".entry", { id: "advice" }, el("h3", "To go on"), block(advice.trim())));
  }

  // stop says why the run does not go on, where its failures and waits do not, and what would make it.
  #stop() {
    const { run } = this;
    const why = {
      interrupted: "Its process ended before it did.",
      failed: run.failure_reason
        ? `It halted: ${run.failure_reason}`
        : `It reached its end, past ${counted(run.failures, "failure")}.`,
    }[run.status] ?? run.failure_reason;
    const advice = run.waiting.length === 0 && run.advice;
    return !onlyWaits(run) && (why || advice) && el(`section.card.advice.${run.status}`, { id: "advice" },
      why && el("p", sentence(why)),
      advice && block(advice.trim()));
  }

  #failures() {
    const { groups, steps } = this.run;
    const failed = steps[0].counts.failed;
    const entry = ({ number: group, count, example }) => el("article.entry", { key: group },
      el(".about",
        taskLink("", example, pathText(example.path)),
        example.items && el("small.item", example.items.at(-1)),
        count > 1 && button(".small", () => this.#list({ group }), `and ${number(count - 1)} like it`)),
      failureText(example));
    const few = 3;
    const rest = groups.slice(few);
    const all = failed > 1 && button(".small", () => this.#list({ status: "failed" }), `List all ${number(failed)}`);
    return groups.length > 0 && section("failures", "Failures", all,
      groups.slice(0, few).map(entry),
      rest.length > 0 && el("details.rest", el("summary", counted(rest.length, "more cause")), rest.map(entry)));
  }

  #values() {
    const { given, output } = this.run;
    const hasGiven = given && given !== "{}";
    return (hasGiven || output) && el(".pair",
      hasGiven && section("given", "Given", null, block(given)),
      output && section("output", "Output", null, block(output)));
  }
}

// onlyWaits is false for a run that a budget or a choice has stopped, whose tasks wait for nothing but a resume.
const onlyWaits = run => run.status === "waiting" && run.waiting.length > 0 && run.waiting.every(task => task.wait);

// runTitle is the workflow's name, or else its script's.
const runTitle = run => (run.workflow === "workflow" ? run.script.replace(/^.*[/\\]|\.\w+$/g, "") : run.workflow);

function runTime(run) {
  if (run.status === "running") return ["Running for", duration(run.end)];
  if (run.status === "interrupted") return ["Ran for at least", duration(run.end)];
  if (run.status === "waiting") return ["Waiting since", dateTime(run.ended)];
  return ["Took", duration(run.end)];
}

// waitingText shows what a task waits for, and what a person needs to know to answer.
function waitingText(task, ...about) {
  return el(".asked",
    el(".about", about, task.items && el("small.item", task.items.at(-1))),
    el("p.question", task.wait?.answer ? answerText(task.wait) : waitText(task.wait)),
    task.wait?.deadline && !task.wait.answer && el("small",
      task.wait.kind === "sleep"
        ? sentence(relative(task.wait.deadline))
        : `Times out on ${dateTime(task.wait.deadline)}`),
    task.evidence && el("details.evidence", { open: true },
      el("summary", "The output of ", pathText(task.evidence.path)),
      block(task.evidence.output)));
}
