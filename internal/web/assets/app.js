// The server's pages: the bar above them, which one is shown, and keeping it up to date.
//
// A page has refresh(), which fetches its data anew, update(), for a change of the address, and draw().

const heading = title => el("h1", { tabindex: -1 }, title);

function pageFor(route, root) {
  const [, id] = /^\/runs\/([\w-]+)$/.exec(route) ?? [];
  if (id) return new LiveRunPage(root, id);
  return new ({ "/runs": RunsPage, "/waiting": WaitingPage }[route] ?? WorkflowsPage)(root);
}

class App {
  page = null;
  #me = null;
  #route = null;
  #waiting = 0;
  #trouble = null;
  #events = null;
  #timer = null;
  #refreshing = null;
  #isStale = false;

  isOperator() {
    return this.#me?.role === "operator";
  }

  async navigate() {
    if (view.route() === this.#route) return this.page.update();
    const isFirst = this.#route === null;
    this.#route = view.route();
    // Each page has a root of its own, so that a late answer cannot draw over the next page.
    const root = el("main", { id: "main" });
    document.getElementById("main").replaceWith(root);
    this.page = pageFor(this.#route, root);
    document.title = `${this.page.title ?? "Run"} · Starflow`;
    this.#drawBar();
    this.#refreshing = null;
    this.#events?.close();
    await this.refresh();
    if (!root.isConnected) return;
    this.listen();
    view.restoreScroll();
    // A quick reader may be using the new page already.
    if (!isFirst && !root.contains(document.activeElement)) root.querySelector("h1")?.focus({ preventScroll: true });
  }

  // listen follows the server's events while the tab is seen. Browsers allow few streams to one host.
  listen() {
    this.#events?.close();
    if (document.hidden) return;
    this.#events = new EventSource(this.page.events ?? "api/events");
    this.#events.onmessage = () => this.refresh();
    this.#events.onerror = () => this.refresh();
  }

  // refresh returns once the page shows what was so at the call. One goes on at a time.
  refresh() {
    this.#isStale = true;
    this.#refreshing ??= this.#catchUp(this.page);
    return this.#refreshing;
  }

  async #catchUp(page) {
    // A run that changes all the time is never caught up with, so the rest is left to the timer.
    for (let round = 0; round < 2 && this.#isStale && page === this.page; round++) {
      this.#isStale = false;
      await this.#load(page);
    }
    if (page !== this.page) return;
    this.#refreshing = null;
    clearTimeout(this.#timer);
    const pause = this.#isStale ? 100 : this.#trouble ? 3e3 : page.pause ?? 30e3;
    this.#timer = setTimeout(() => {
      if (this.#events?.readyState === EventSource.CLOSED) this.listen();
      if (!document.hidden) this.refresh();
    }, pause);
  }

  async #load(page) {
    let trouble = null;
    try {
      this.#me ??= await get("api/me");
      const [{ questions }] = await Promise.all([get("api/questions", { limit: 100 }), page.refresh()]);
      this.#waiting = questions.length;
    } catch (error) {
      trouble = error.message;
    }
    if (page !== this.page) return;
    this.#trouble = trouble;
    this.#drawBar();
  }

  #drawBar() {
    const here = { "/runs": "/runs", "/waiting": "/waiting" }[this.#route.replace(/^(\/runs)\/.*/, "$1")] ?? "/";
    const link = (route, ...name) => el("a", { href: `#${route}`, "aria-current": route === here && "page" }, name);
    show(document.getElementById("bar"),
      el(".inner",
        el("span.brand", el("img", { src: "?icon", alt: "" }), el("b", "Starflow")),
        el("nav", { "aria-label": "Pages" },
          link("/", "Workflows"),
          link("/runs", "Runs"),
          link("/waiting", "Waiting",
            this.#waiting > 0 && el("span.badge.waiting", this.#waiting < 100 ? this.#waiting : "99+"))),
        this.#me && el(".me",
          el("span.faint", `${this.#me.name} · ${this.#me.role}`),
          button(".small", () => post("signout").finally(() => location.reload()), "Sign out"))),
      this.#trouble && el("p.note.failed", { role: "alert" }, sentence(this.#trouble)));
  }
}

const app = new App();
view.onChange = () => app.navigate();
document.addEventListener("visibilitychange", () => app.listen());
app.navigate();
