// The page of one run on the server: the run's page, with the controls that act on it.

class LiveRunPage {
  #actions = new Actions();
  #page;
  // standing is the server's word on how the run can go on. It may be slow to come, so the page does not wait for it.
  #standing = new Question(({ id }, signal) => get(path`api/runs/${id}`, {}, signal));

  constructor(root, id) {
    this.id = id;
    this.events = path`api/runs/${id}/changes`;
    this.#page = new RunPage(root, runSource(id), {
      actions: run => app.isOperator() && this.#buttons(run),
      notice: run => this.#notices(run),
      answerForm: task => task.wait && !task.wait.answer && answerForm(this.#actions, id, task.path, task.wait),
    });
  }

  // pause is the milliseconds until the page is due again without an event, if that is soon.
  get pause() {
    if (this.#page.run?.progress < 1) return 300;
    return this.#page.run?.status === "running" ? 1e3 : null;
  }

  async refresh() {
    await this.#page.refresh();
    const { status, ended, progress } = this.#page.run;
    const canGoOn = progress === 1 && status !== "running" && status !== "completed";
    const version = [status, ended, this.#page.run.waiting.map(task => Boolean(task.wait?.answer))];
    this.#standing.put(canGoOn ? { id: this.id } : null, version).then(() => this.draw());
  }

  update() {
    return this.#page.update();
  }

  draw() {
    if (this.#page.run) this.#page.draw();
  }

  #resume(selector, name, how) {
    return this.#actions.button(selector, "run", name, () => post(path`api/runs/${this.id}/resume`, JSON.stringify(how)));
  }

  // choices returns what the run needs decided: by a refused resume's word, or else by the run's own.
  #choices(run) {
    const refusal = this.#actions.errorOf("run")?.body;
    const needed = refusal?.choices ? refusal : this.#standing.answer;
    return run.status !== "running" && needed?.choices?.length ? needed : null;
  }

  #buttons(run) {
    const standing = this.#standing.answer;
    const isOpen = ["running", "waiting", "interrupted"].includes(run.status);
    const canResume = standing?.own && !this.#choices(run) && run.status !== "running";
    const reachedEnd = run.status === "failed" && !run.failure_reason;
    const goesOnByItself = run.status === "waiting" && !standing?.problem && (onlyWaits(run) || standing?.due);
    const hasFailures = run.status !== "waiting" && run.steps[0].counts.failed > (reachedEnd ? 0 : 1);
    return [
      canResume && !reachedEnd && !goesOnByItself && this.#resume(".primary", "Resume", {}),
      canResume && hasFailures && this.#resume(reachedEnd ? ".primary" : "", "Retry failures", { retry_failed: true }),
      isOpen && button(".danger", () => view.go({ cancel: "ask" }), "Cancel"),
    ];
  }

  #notices(run) {
    const standing = this.#standing.answer;
    const needed = this.#choices(run);
    const cancel = async () => {
      view.replace({ cancel: null });
      await post(path`api/runs/${this.id}/cancel`);
    };
    const unanswered = run.waiting.filter(task => !task.wait?.answer);
    return [
      answerOutcome(this.#actions, unanswered.map(task => answerControl(this.id, task.path))),
      !needed && this.#actions.problem("run"),
      standing?.problem && !needed && el("p.note.failed", `The server could not continue it: ${standing.problem}`),
      standing && !standing.own && el("p.note",
        "The server did not begin this run. Resume it where it began: with starflow resume, or in its Go program."),
      needed && section("choices", "It needs a choice", null, el(".entry",
        needed.reasons.map(reason => el("p", sentence(reason))),
        app.isOperator() && standing?.own && el(".tools",
          needed.choices.map(({ purpose, resume }) => this.#resume("", sentence(purpose), resume))))),
      modal(".form", "cancel", "Cancel this run?", app.isOperator() && view.get("cancel") && el(".confirm",
        el("p", "Its tasks are stopped and its questions are closed. Then it undoes and cleans up."),
        el(".tools",
          this.#actions.button(".danger", "run", "Cancel the run", cancel),
          button("", () => view.replace({ cancel: null }), "Keep it")))),
    ];
  }
}
