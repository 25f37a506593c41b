// The server's API. Addresses are relative, since a program may mount the server under a prefix.

// A Refusal is the server's answer to a request that it did not carry out.
class Refusal extends Error {
  constructor(status, body) {
    super(body.error ?? `the server answered ${status}`);
    Object.assign(this, { status, body });
  }
}

async function request(address, options) {
  let response;
  try {
    response = await fetch(address, options);
  } catch {
    throw new Error("The server cannot be reached.");
  }
  if (response.status === 401) location.reload(); // That shows the form for signing in.
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => ({})));
  return response.json();
}

// path`api/runs/${id}` escapes each value as one part of a path.
const path = (texts, ...values) => String.raw(texts, ...values.map(encodeURIComponent));

function get(address, query = {}, signal = null) {
  const params = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return request(params.size ? `${address}?${params}` : address, { signal });
}

// post takes its body as JSON text, so that large numbers reach the server as they were typed.
const post = (address, body = "{}") =>
  request(address, { method: "POST", headers: { "Content-Type": "application/json" }, body });

function runSource(id) {
  const ask = part => (query, signal) => get(path`api/runs/${id}/${part}`, query, signal);
  return { summary: ask("summary"), tasks: ask("tasks"), task: ask("task"), timeline: ask("timeline") };
}

// Actions keeps, for each control of a page, whether its request is under way and why the last one failed.
class Actions {
  // last is the control whose request has ended last.
  last = null;
  #underWay = new Set();
  #errors = new Map();

  // run does nothing while the control's last request is under way, so a double click acts once.
  async run(control, work) {
    if (this.#underWay.has(control)) return;
    this.#underWay.add(control);
    this.#errors.delete(control);
    app.page.draw();
    try {
      await work();
    } catch (error) {
      this.#errors.set(control, error);
    }
    this.last = control;
    await app.refresh();
    this.#underWay.delete(control);
    app.page.draw();
    if (document.activeElement === document.body) document.querySelector("h1")?.focus({ preventScroll: true });
  }

  errorOf(control) {
    return this.#errors.get(control);
  }

  // problem shows why a control's last request failed.
  problem(control) {
    const error = this.errorOf(control);
    return error && el("p.note.failed", { role: "alert" }, error.message);
  }

  // button makes a button that does some work, or that submits its form if there is none.
  button(selector, control, name, work) {
    const type = work ? "button" : "submit";
    const onclick = event => {
      if (work && event.detail < 2) this.run(control, work);
    };
    return el(`button${selector}`, { type, onclick, "aria-disabled": String(this.#underWay.has(control)) }, name);
  }

  // form makes a form that hands what was entered to work.
  form(control, work, ...children) {
    const onsubmit = event => {
      event.preventDefault();
      const entered = new FormData(event.target, event.submitter);
      this.run(control, () => work(entered));
    };
    // The second half of a double click could hit the form that has moved up into this one's place.
    const onclick = event => {
      if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
    };
    return el("form", { onsubmit, onclick }, children);
  }
}
