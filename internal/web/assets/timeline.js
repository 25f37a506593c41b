// The timeline. A drag zooms in, and a click or an arrow key picks a moment, whose tasks the list then shows.

// spanKinds has the name of each kind of span, in the order in which they are painted.
const spanKinds = {
  delay: "before a retry",
  waiting: "waiting",
  skipped: "skipped",
  completed: "completed",
  cancelled: "cancelled",
  running: "running",
  interrupted: "interrupted",
  failed: "failed",
};

class Timeline {
  #drag = null; // {from, to}, as shares of the width

  constructor(page) {
    this.page = page;
  }

  query() {
    const { from, to } = view.period("zoom") ?? { from: 0, to: this.page.run.end };
    return { from, to: Math.max(to, from + 1), columns: innerWidth < 700 ? 100 : 300 };
  }

  draw(lanes) {
    const { run } = this.page;
    const period = this.query();
    const kinds = Object.keys(spanKinds).filter(kind => lanes.some(lane => lane.bars[kind]));
    const tools = el(".tools",
      button(".small", () => this.#zoom(1 / 3), "Zoom in"),
      button(".small", () => this.#zoom(3), "Zoom out"),
      button(".small", () => view.go({ zoom: null }), "Whole run"));
    return section("timeline", "Timeline", tools,
      el(".timeline",
        el(".lane-names", { "aria-hidden": "true" }, lanes.map(lane => this.#laneName(lane))),
        el(".plot", this.#plotAttributes(period),
          ticks(period).map(tick => el(".tick", { style: `left:${share(period, tick.at)}%` }, el("span", tick.name))),
          pauses(run).map(pause => band(".pause", period, pause, el("span", pause.name))),
          lanes.map(lane => laneBars(lane, period.columns)),
          band(".moment", period, view.period("at")),
          this.#drag && band(".dragged", { from: 0, to: 1 }, ordered(this.#drag)))),
      el("footer",
        el(".legend", kinds.map(kind => el(`span.${kind}`, el("i"), spanKinds[kind]))),
        el("span.faint", "Drag to zoom. Click, or use the arrow keys, to list what ran at a moment.")),
      (run.sessions.length > 1 || run.status === "waiting") && this.#sessionButtons());
  }

  #laneName(lane) {
    const { steps } = this.page.run;
    if (lane.path) return el("", { title: lane.path }, el("bdi", lane.path));
    const name = steps[lane.step].name + (lane.last_step === lane.step ? "" : ` … ${steps[lane.last_step].name}`);
    const count = lane.tasks > 1 && el("small", ` ×${number(lane.tasks)}`);
    return el("", { title: steps[lane.step].place }, el("bdi", name, count));
  }

  #sessionButtons() {
    const buttons = this.page.run.sessions.map((session, i) => {
      const zoom = periodText(session.began, session.ended);
      const name = i === 0 ? "First start" : `Resume ${i}`;
      return toggle(name, view.get("zoom") === zoom, () => view.go({ zoom }), name);
    });
    return el("footer", el(".chips", el("span.faint", "Zoom to"), buttons.slice(-12)));
  }

  #plotAttributes(period) {
    const at = view.period("at");
    const shareAt = event => {
      const box = event.currentTarget.getBoundingClientRect();
      return Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
    };
    return {
      tabindex: 0,
      role: "slider",
      "aria-label": "The moment whose tasks are listed",
      "aria-valuemin": period.from,
      "aria-valuemax": period.to,
      "aria-valuenow": at?.from ?? period.from,
      "aria-valuetext": at ? duration(at.from) : "none",
      onkeydown: event => this.#onKey(event, period),
      onpointerdown: event => {
        event.currentTarget.setPointerCapture(event.pointerId);
        this.#drag = { from: shareAt(event), to: shareAt(event) };
      },
      onpointermove: event => {
        if (!this.#drag) return;
        this.#drag.to = shareAt(event);
        this.page.draw();
      },
      onpointerup: () => this.#endDrag(period),
      onpointercancel: () => {
        this.#drag = null;
        this.page.draw();
      },
    };
  }

  #endDrag(period) {
    if (!this.#drag) return;
    const { from, to } = ordered(this.#drag);
    const length = period.to - period.from;
    this.#drag = null;
    if (to - from > 0.015) view.go({ zoom: periodText(period.from + from * length, period.from + to * length) });
    else view.go(momentAt(period, Math.floor(from * period.columns)));
  }

  #onKey(event, period) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const at = view.period("at");
    const column = at ? Math.floor(share(period, (at.from + at.to) / 2) / 100 * period.columns) : -1;
    const stride = event.shiftKey ? 10 : 1;
    const target = { ArrowLeft: column - stride, ArrowRight: column + stride, Home: 0, End: Infinity }[event.key];
    if (target !== undefined) view.replace(momentAt(period, target));
    else if (event.key === "+" || event.key === "=") this.#zoom(1 / 3);
    else if (event.key === "-") this.#zoom(3);
    else if (event.key === "Escape") view.go({ at: null });
    else return;
    event.preventDefault();
  }

  // zoom keeps the chosen moment, or else the middle, in the middle.
  #zoom(factor) {
    const period = this.query();
    const { from, to } = view.period("at") ?? period;
    const length = Math.max(100, (period.to - period.from) * factor);
    const { end } = this.page.run;
    const start = Math.max(0, Math.min((from + to - length) / 2, end - length));
    view.go({ zoom: length < end && periodText(start, start + length) });
  }
}

const ordered = ({ from, to }) => ({ from: Math.min(from, to), to: Math.max(from, to) });
const share = (period, at) => 100 * (at - period.from) / (period.to - period.from);

// momentAt returns the change of view that lists the tasks of one column.
function momentAt(period, column) {
  const width = (period.to - period.from) / period.columns;
  const from = period.from + width * Math.max(0, Math.min(column, period.columns - 1));
  return { at: periodText(from, from + width), offset: null };
}

// band covers the part of the plot that shows a time.
function band(selector, period, time, ...children) {
  if (!time || time.to < period.from || time.from > period.to) return null;
  const left = Math.max(0, share(period, time.from));
  const right = Math.min(100, share(period, time.to));
  return el(selector, { style: `left:${left}%;width:${right - left}%` }, children);
}

// pauses lists the times in which no process ran the run.
function pauses(run) {
  if (run.progress < 1) return [];
  return run.sessions.flatMap((session, i) => {
    const to = run.sessions[i + 1]?.began ?? (run.status === "running" ? 0 : run.end);
    const why = session.status === "waiting" ? "waiting" : "stopped";
    const name = session.status ? `${why} for ${duration(to - session.ended)}` : "killed in this time";
    return to > session.ended ? [{ from: session.ended, to, name }] : [];
  });
}

function laneBars(lane, columns) {
  const paths = Object.keys(spanKinds).filter(kind => lane.bars[kind]).map(kind => {
    const [top, bottom] = kind === "delay" ? [9, 13] : [4, 18];
    const d = lane.bars[kind].map((column, i) => (i % 2 ? `H${column}V${top}z` : `M${column} ${top}V${bottom}`));
    return el(`path.${kind}`, { d: d.join("") });
  });
  return el("svg.lane", { viewBox: `0 0 ${columns} 22`, preserveAspectRatio: "none" }, paths);
}

// ticks returns round times since the run's start.
function ticks(period) {
  const units = [["d", 864e8], ["h", 36e8], ["m", 6e7], ["s", 1e6], ["ms", 1e3], ["µs", 1]];
  const least = (period.to - period.from) / (period.columns > 100 ? 7 : 2.5);
  const sizes = units.toReversed().flatMap(([, size]) => [1, 2, 5, 10, 20, 50, 100, 200, 500].map(n => n * size));
  const fits = size => size >= least && size % units.find(([, unit]) => unit <= size)[1] === 0;
  const stride = Math.min(...sizes.filter(fits), 1e15);
  const name = at => {
    const parts = units.map(([unit, size], i) => [Math.floor(at % (units[i - 1]?.[1] ?? Infinity) / size), unit]);
    return parts.filter(([count]) => count).map(part => part.join("")).join(" ") || "0";
  };
  const all = [];
  for (let at = Math.ceil(period.from / stride) * stride; share(period, at) < 90; at += stride) {
    all.push({ at, name: name(at) });
  }
  return all;
}
