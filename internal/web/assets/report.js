// The source of a report, which answers from the data inside the file as window.go and timeline.go do on the server.

function fileSource(text) {
  const [summary, ...all] = text.trim().split("\n").map(line => JSON.parse(line));
  const current = all.filter(task => !task.id);
  const { end, steps } = summary;

  function spansIn(task, from, to) {
    const spans = task.spans ?? (task.began ? [{ from: task.began, to: task.ended, kind: task.status }] : []);
    return spans
      .map(span => ({ ...span, to: Math.max(span.from, span.to ?? end) }))
      .filter(span => span.from <= to && span.to >= from);
  }

  // These fields hold names of the page's own, or of the script, which a search passes over.
  const unsearched = new Set(["id", "status", "kind", "at", "cause", "role", "from", "schema", "deadline"]);
  function mentions(value, search) {
    if (typeof value === "string") return value.toLowerCase().includes(search);
    return typeof value === "object"
      && Object.keys(value ?? {}).some(key => !unsearched.has(key) && mentions(value[key], search));
  }

  const isInside = (step, outer) => step >= outer && (step === outer || isInside(steps[step].parent, outer));

  function hasStatus(task, status) {
    if (status === "retried") return Boolean(task.attempts?.some(attempt => attempt.number > 1));
    return !status || status === "former" || task.status === status;
  }

  const sortKeys = {
    slowest: ({ began, ended, status }) => (began && (ended || status === "running") ? (ended ?? end) - began : -1),
    latest: task => Math.max(task.began ?? 0, task.ended ?? 0),
    tokens: task => task.usage?.total_tokens ?? 0,
  };

  function tasks({ status, step, group, search = "", from, to, sort, offset = 0 }) {
    const lowerSearch = search.toLowerCase();
    const matches = (status === "former" ? all.slice(current.length) : current).filter(task =>
      hasStatus(task, status)
      && (!step || isInside(task.step, step))
      && (!group || task.group === group)
      && (!to || spansIn(task, from, to).length > 0)
      && (!search || mentions(task, lowerSearch)));
    const key = sortKeys[sort];
    if (key) matches.sort((a, b) => key(b) - key(a));
    const first = Math.max(0, Math.min(offset, Math.floor((matches.length - 1) / windowSize) * windowSize));
    return { total: matches.length, offset: first, tasks: matches.slice(first, first + windowSize) };
  }

  function task({ task: id }) {
    const found = all.find(task => (task.id ?? task.path) === id);
    if (!found) throw new Error("the run has no such task");
    return found;
  }

  // groupIntoLanes gives each task its own lane, if they are few enough.
  function groupIntoLanes(shown) {
    const mostLanes = 24;
    if (shown.length <= mostLanes) {
      return shown.map(task => ({ path: task.path, step: task.step, last_step: task.step, members: [task] }));
    }
    const byStep = [...Map.groupBy(shown, task => task.step)].sort(([a], [b]) => a - b);
    const size = Math.ceil(byStep.length / mostLanes);
    return [...Map.groupBy(byStep, (_, i) => Math.floor(i / size)).values()].map(shared =>
      ({ step: shared[0][0], last_step: shared.at(-1)[0], members: shared.flatMap(([, members]) => members) }));
  }

  function timeline({ from, to, columns }) {
    const column = at => Math.max(0, Math.min(columns - 1, Math.floor((at - from) / (to - from) * columns)));
    const shown = current.filter(task => spansIn(task, from, to).length > 0);
    return groupIntoLanes(shown).map(({ members, ...lane }) => {
      const covered = {};
      for (const span of members.flatMap(task => spansIn(task, from, to))) {
        (covered[span.kind] ??= new Uint8Array(columns + 1)).fill(1, column(span.from), column(span.to) + 1);
      }
      const edges = cover => [...cover.keys()].filter(i => cover[i] !== (cover[i - 1] ?? 0));
      const bars = Object.fromEntries(Object.entries(covered).map(([kind, cover]) => [kind, edges(cover)]));
      return { ...lane, tasks: members.length, bars };
    });
  }

  return { summary: () => summary, tasks, task, timeline };
}

const page = new RunPage(document.getElementById("main"), fileSource(document.getElementById("data").textContent));
view.onChange = () => page.update();
page.refresh().then(view.restoreScroll);
