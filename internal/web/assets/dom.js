// Building and updating elements. A page is drawn afresh from its state, and show() applies only the
// difference, so focus, selection and what has been typed all stay. Text is only ever a text node.

const svgTags = new Set(["svg", "path"]);

// el("a.big", {href, onclick}, ...children) makes an element; the attributes may be left out.
// A child may be a list. One that is false, null or "" keeps its place, and shows nothing.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = svgTags.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  element.handlers = {};
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = element.handlers[name] = value;
    else if (name === "style") element.style.cssText = value;
    else if (name === "key" || name === "liveValue") element[name] = value;
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...toNodes(children));
  if (element.liveValue !== undefined) element.value = element.liveValue;
  if (tag === "dialog") queueMicrotask(() => openAsMarked(element));
  return element;
}

function toNodes(children) {
  return children.flat(Infinity).map(child => {
    if (child instanceof Node) return child;
    const isShown = child || child === 0;
    return isShown ? document.createTextNode(String(child).replace(colourCodes, "")) : document.createComment("");
  });
}

const colourCodes = /\x1b\[[0-?]*[ -/]*[@-~]/g;

// show makes the children those of parent. An element is reused for one with the same tag, at the same
// place or with the same key.
function show(parent, ...children) {
  const wanted = toNodes(children);
  const keys = new Set(wanted.map(node => node.key));
  for (const old of [...parent.childNodes]) {
    if (old.key !== undefined && !keys.has(old.key)) old.remove();
  }
  wanted.forEach((node, at) => {
    const old = parent.childNodes[at];
    if (!old) parent.append(node);
    else if (old.key !== node.key) old.before(node);
    else if (old.nodeName === node.nodeName) patch(old, node);
    else old.replaceWith(node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patch(old, node) {
  if (!(old instanceof Element)) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // What is open is the reader's choice.
    if (name === "style") old.style.cssText = node.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name in { ...old.handlers, ...node.handlers }) old[name] = node.handlers[name] ?? null;
  old.handlers = node.handlers;
  show(old, [...node.childNodes]);
  if (node.liveValue !== undefined && old.value !== node.liveValue) old.value = node.liveValue;
  if (old.nodeName === "DIALOG") openAsMarked(old);
}

// closedByView has the dialogs that a change of the view has closed. Their close
// event comes later, and must not close one that the reader has opened again since.
const closedByView = new WeakSet();

function openAsMarked(dialog) {
  if (dialog.hasAttribute("data-open")) {
    if (dialog.isConnected && !dialog.open) dialog.showModal();
  } else if (dialog.open) {
    closedByView.add(dialog);
    dialog.close();
  }
}

// modal is a dialog that is open while it has content. Closing it takes a name out of the address.
function modal(selector, name, title, content) {
  const close = event => event.currentTarget.closest("dialog").close();
  return el(`dialog${selector}`, {
    "data-open": Boolean(content),
    "aria-labelledby": `${name}-title`,
    onclose: event => {
      const byReader = !closedByView.delete(event.currentTarget);
      if (byReader && view.get(name)) view.go({ [name]: null });
    },
    onpointerdown: event => event.target === event.currentTarget && close(event),
  }, el("", content && [
    el("header",
      el("h2", { id: `${name}-title` }, title),
      el("button.plain", { type: "button", "aria-label": "Close", onclick: close }, icon("close"))),
    content,
  ]));
}

const iconPaths = {
  completed: "M3.5 8.5l3 3 6-7",
  failed: "M4 4l8 8M12 4l-8 8",
  running: "M8 2.5A5.5 5.5 0 1 1 2.5 8",
  waiting: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 5v3l2 1.5",
  interrupted: "M9 2L4 9h4l-1 5 5-7H8z",
  cancelled: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M4 12l8-8",
  skipped: "M4 8h8",
  unreached: "M8 4.5a3.5 3.5 0 1 0 0 7a3.5 3.5 0 0 0 0-7",
  close: "M4 4l8 8M12 4l-8 8",
  webhook: "M1.5 8h8M7 5l3 3-3 3M9 2.5h4.5v11H9",
};

function icon(name) {
  const d = iconPaths[name === "clock" ? "waiting" : name];
  return el(`svg.icon.${name}`, { viewBox: "0 0 16 16", "aria-hidden": "true" }, el("path", { d }));
}

const badge = status => el(`span.badge.${status}`, icon(status), status);
const button = (selector, onclick, ...children) => el(`button${selector}`, { type: "button", onclick }, children);

// toggle is a button that is pressed or not, as one of a row of filters.
function toggle(name, isOn, onclick, ...children) {
  return el("button.chip", { type: "button", key: name, "aria-pressed": String(isOn), onclick }, children);
}

// section is a card with a heading, to which a jump can move the focus.
function section(id, title, tools, ...children) {
  return el("section.card", { id, "aria-labelledby": `${id}-title` },
    el("header", el("h2", { id: `${id}-title`, tabindex: -1 }, title), tools),
    children);
}

function jumpTo(id) {
  document.getElementById(id)?.scrollIntoView({ block: "start" });
  document.getElementById(`${id}-title`)?.focus({ preventScroll: true });
}

// facts draws pairs of a name and a value, but for those that have no value.
function facts(selector, pairs) {
  return el(`dl${selector}`,
    pairs.map(([name, value]) => (value || value === 0) && el("", el("dt", name), el("dd", value))));
}

// block shows text as it is, or indented if it is JSON.
const block = (text, selector = "") => el(`pre${selector}`, { tabindex: 0 }, indented(text));

// pathText lets a path break after each of its parts.
const pathText = path => el("span.path", path.split(/(?<=\/)/).map(part => [part, el("wbr")]));
