// What the reader has chosen lives in the address, as #route?name=value, so that Reload, Back and links keep it.

const view = {
  // onChange is called after each change of the address.
  onChange() {},

  route: () => location.hash.slice(1).split("?")[0],
  params: () => new URLSearchParams(location.hash.split("?").slice(1).join("?")),
  get: name => view.params().get(name) ?? "",

  // link returns the present address with some changes. An empty value takes the name away.
  link(changes) {
    const params = view.params();
    for (const [name, value] of Object.entries(changes)) {
      if (value) params.set(name, value);
      else params.delete(name);
    }
    return `#${view.route()}${params.size ? "?" : ""}${params}`;
  },

  go(changes) {
    history.pushState({ scroll: scrollY }, "", view.link(changes));
    view.onChange();
  },

  // replace is go for a change that Back should pass over, such as each letter of a search.
  replace(changes) {
    history.replaceState(history.state, "", view.link(changes));
    view.onChange();
  },

  // period reads a value that is two moments, such as "100-250".
  period(name) {
    const [from, to] = view.get(name).split("-").map(Number);
    return to >= from && to > 0 ? { from, to } : null;
  },

  // restoreScroll is for a page that has just been drawn, too late for the browser to do it.
  restoreScroll: () => scrollTo(0, history.state?.scroll ?? 0),
};

const periodText = (from, to) => `${Math.round(from)}-${Math.max(1, Math.round(to))}`;

addEventListener("popstate", () => view.onChange());
addEventListener("scrollend", () => history.replaceState({ scroll: scrollY }, ""));

// A question asks a source for something, unless it has that answer already. It drops an answer that comes too late.
class Question {
  answer = null;
  error = null;
  #asked = null;
  #pending = null;
  #controller = null;

  constructor(ask) {
    this.ask = ask;
  }

  // put returns once the answer to the query is there. A new version of the data needs a new answer.
  put(query, version) {
    const key = JSON.stringify([query, version]);
    if (key !== this.#asked) {
      this.#asked = key;
      this.#controller?.abort();
      this.#controller = new AbortController();
      this.#pending = this.#load(query, this.#controller.signal);
    }
    return this.#pending;
  }

  async #load(query, signal) {
    try {
      const answer = query && await this.ask(query, signal);
      if (!signal.aborted) Object.assign(this, { answer, error: null });
    } catch (error) {
      if (!signal.aborted) Object.assign(this, { answer: null, error });
    }
  }
}
