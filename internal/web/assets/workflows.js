// The page of workflows, with the form that starts one.

class WorkflowsPage {
  title = "Workflows";
  #actions = new Actions();
  #workflows = null;
  #runs = [];

  constructor(root) {
    this.root = root;
  }

  async refresh() {
    const [{ workflows }, { runs }] = await Promise.all([get("api/workflows"), get("api/runs", { limit: 200 })]);
    this.#workflows = workflows;
    this.#runs = runs;
    this.draw();
  }

  update() {
    this.draw();
  }

  draw() {
    if (!this.#workflows) return;
    const starting = app.isOperator() && this.#workflows.find(({ name, error }) => name === view.get("start") && !error);
    show(this.root,
      heading(this.title),
      this.#workflows.length === 0 && el("p.card.empty",
        "This folder has no workflow yet. Save a script with main = workflow([…]) there, and it shows here."),
      el(".workflows", this.#workflows.map(workflow => this.#card(workflow))),
      modal(".form", "start", starting && `Start ${starting.name}`, starting && this.#startForm(starting)));
  }

  #card(workflow) {
    const { name, paused } = workflow;
    const schedules = workflow.schedules ?? [];
    const pause = () => post(path`api/workflows/${name}/${paused ? "unpause" : "pause"}`);
    return el("article.card.workflow", { key: name, "aria-label": name },
      el("header",
        el("", el("h2", name), el("small", workflow.file)),
        app.isOperator() && el(".tools",
          schedules.length > 0 && this.#actions.button(".small", `pause ${name}`, paused ? "Unpause" : "Pause", pause),
          !workflow.error && el("button.small.primary",
            { type: "button", "aria-label": `Start ${name}`, onclick: () => view.go({ start: name }) }, "Start"))),
      el(".body",
        workflow.description && el("p", workflow.description),
        workflow.error && block(workflow.error, ".error.source"),
        workflow.trigger_error && el("p.note.failed", `A trigger could not start it: ${workflow.trigger_error}`),
        this.#actions.problem(`pause ${name}`),
        schedules.map(schedule => drawSchedule(schedule, paused)),
        workflow.webhook && el(".trigger", icon("webhook"), el("code", `POST hooks/${name}`))),
      latestRuns(name, this.#runs.filter(run => run.workflow === name)));
  }

  #startForm({ name, description, params }) {
    const control = `start ${name}`;
    const start = async entered => {
      const texts = Object.fromEntries([...entered].filter(([, text]) => text));
      const run = await post("api/runs", JSON.stringify({ workflow: name, texts }));
      history.replaceState(null, "", view.link({ start: null }));
      location.hash = runAddress(run.run_id);
    };
    return this.#actions.form(control, start,
      description && el("p.faint", description),
      params.map(paramField),
      this.#actions.problem(control),
      el(".tools", this.#actions.button(".primary", control, "Start the run")));
  }
}

function drawSchedule({ cron, tz, next }, isPaused) {
  const [first, ...later] = next ?? [];
  // Each time comes with its zone's offset, and is shown as that zone's clocks show it.
  const onClock = time => dateTime(`${time.slice(0, 19)}Z`, "UTC").replace(/:00$/, "");
  return el(".trigger", icon("clock"), el("",
    el("code", cron), el("span.faint", ` ${tz ?? ""} `), isPaused && el("span.badge.waiting", "paused"),
    !isPaused && first && el("", `Next ${relative(first)}, on ${onClock(first)}`),
    !isPaused && later.length > 0 && el("small", `then ${later.map(onClock).join(" · ")}`)));
}

function latestRuns(name, runs) {
  const [last] = runs;
  return el("footer",
    last
      ? el("a.latest", { href: `#${runAddress(last.run_id)}` }, badge(last.status), relative(last.started))
      : el("span"),
    el("a.history", { href: `#/runs?${new URLSearchParams({ workflow: name })}`, "aria-label": `Runs of ${name}` },
      runs.slice(0, 12).toReversed().map(run => el(`i.${run.status}`)), "Runs"));
}
