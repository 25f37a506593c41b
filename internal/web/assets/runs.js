// The list of runs, and the page of what waits for a person.

const runAddress = id => path`/runs/${id}`;

class RunsPage {
  title = "Runs";
  #workflows = [];
  #version = 0;
  #runs = new Question((query, signal) => get("api/runs", query, signal));

  constructor(root) {
    this.root = root;
  }

  async refresh() {
    this.#workflows = (await get("api/workflows")).workflows;
    this.#version++;
    await this.update();
  }

  async update() {
    const query = { workflow: view.get("workflow"), status: view.get("status"), before: view.get("before") };
    await this.#runs.put(query, this.#version);
    this.draw();
  }

  draw() {
    const { answer, error } = this.#runs;
    if (!answer && !error) return;
    const { runs = [], next } = answer ?? {};
    const names = new Set([...this.#workflows.map(workflow => workflow.name), view.get("workflow") || []].flat());
    const filter = change => view.go({ ...change, before: null });
    const turn = (name, before, isPossible) =>
      el("button.small",
        { "aria-disabled": String(!isPossible), onclick: () => isPossible && view.go({ before }) }, name);
    show(this.root,
      heading(this.title),
      el("section.card",
        el("header",
          el(".chips", ["", "running", "waiting", "failed", "interrupted", "completed", "cancelled"].map(status =>
            toggle(status || "all", status === view.get("status"), () => filter({ status }),
              status && icon(status), status || "All"))),
          choice({
            "aria-label": "Workflow",
            liveValue: view.get("workflow"),
            onchange: event => filter({ workflow: event.target.value }),
          }, [...names].map(name => [name, name]), null, "All workflows")),
        el(".rows.runs", runs.map(runRow)),
        runs.length === 0 && el("p.empty",
          error?.message ?? (view.params().size ? "No run matches." : "Nothing has run yet.")),
        (next || view.get("before")) && el("footer", el("span"),
          el(".tools", turn("Newest", null, view.get("before")), turn("Older", next, next)))));
  }
}

function runRow(run) {
  const isOver = run.ended && run.status !== "waiting";
  const note = [run.failure_reason?.replace(/^the run is waiting /, ""), run.due && `due ${relative(run.due)}`].filter(Boolean).join(" · ");
  return el(`a.row.${run.status}`, { href: `#${runAddress(run.run_id)}`, key: run.run_id },
    el(".name", el("b", run.workflow), run.trigger && el("span.tag", run.trigger),
      el("small.item", run.id || run.run_id)),
    el(".state", badge(run.status)),
    el(run.status === "failed" ? ".result.error" : ".result",
      note || run.failures > 0 && counted(run.failures, "failure")),
    el(".time", { title: dateTime(run.started) }, relative(run.started),
      isOver && el("small", `took ${duration(1e3 * (Date.parse(run.ended) - Date.parse(run.started)))}`)));
}

class WaitingPage {
  title = "Waiting";
  #actions = new Actions();
  #limit = 10;
  #questions = null;
  #tasks = new Map(); // The task of each question has its item and its evidence.

  constructor(root) {
    this.root = root;
  }

  async refresh() {
    const { questions } = await get("api/questions", { limit: this.#limit + 1 });
    this.#questions = questions.map(question =>
      ({ ...question, key: `${question.run_id} ${question.path} ${question.began}` }));
    const unknown = this.#questions.filter(({ key }) => this.#tasks.get(key)?.status !== "waiting");
    await Promise.allSettled(unknown.map(async ({ key, run_id: id, path: task }) => {
      this.#tasks.set(key, await runSource(id).task({ task }));
    }));
    this.draw();
  }

  update() {
    this.draw();
  }

  draw() {
    if (!this.#questions) return;
    const showMore = () => {
      this.#limit += 20;
      app.refresh();
    };
    show(this.root,
      heading(this.title),
      answerOutcome(this.#actions, this.#questions.map(question => answerControl(question.run_id, question.path))),
      this.#questions.length === 0 && el("p.card.empty", "Nothing waits for an answer."),
      el(".questions", this.#questions.slice(0, this.#limit).map(question => this.#card(question))),
      this.#questions.length > this.#limit && el("", button("", showMore, "Show more")));
  }

  #card(question) {
    const { key, run_id: id } = question;
    const task = { ...this.#tasks.get(key), wait: question };
    return el("article.card.entry.asking", { key },
      waitingText(task,
        el("a", { href: `#${runAddress(id)}` }, el("b", question.workflow)),
        pathText(question.path),
        el("small", `asked ${relative(question.began)}`)),
      answerForm(this.#actions, id, question.path, question));
  }
}
