// Forms: for a workflow's params, and for the answer to a question.

// field puts a control under its name, with any help below.
function field(name, isRequired, help, control) {
  return el("label.field", el("span", name, !isRequired && el("small", " optional")), control, help && el("small", help));
}

// choice is a list to pick from. Each option is a value and its name.
function choice(attributes, options, chosen, blank = "") {
  return el("select", attributes,
    el("option", { value: "" }, blank),
    options.map(([value, name]) => el("option", { value, selected: value === chosen }, name)));
}

const asText = value => (typeof value === "string" ? value : JSON.stringify(value));
const yesOrNo = [["true", "yes"], ["false", "no"]];

// paramField shows the default as a hint, and sends nothing unless something is entered.
function paramField(param, index) {
  const attributes = { name: param.name, required: param.required, autofocus: index === 0 };
  const fallback = param.default == null ? "" : asText(param.default);
  const isLong = param.name === "input" || param.type === "list" || param.type === "dict";
  let control = el(isLong ? "textarea" : "input", { ...attributes, placeholder: fallback, autocomplete: "off" });
  const options = param.type === "bool" ? yesOrNo : param.choices?.map(asText).map(text => [text, text]);
  if (options?.length) {
    const usual = options.find(([value]) => value === fallback);
    control = choice(attributes, options, null, usual && `${usual[1]} (the default)`);
  }
  const kind = { int: "A whole number.", float: "A number.", list: "A JSON list.", dict: "A JSON object." }[param.type];
  return field(param.name, param.required, param.help || !param.choices?.length && kind, control);
}

// schemaField returns the controls for a JSON Schema, and a function that reads them as JSON text,
// or as undefined if they are blank. What has no control of its own is entered as JSON.
function schemaField(schema, at, isRequired) {
  const label = schema.title ?? at.at(-1) ?? "Answer";
  if (schema.properties && Object.keys(schema.properties).length > 0) return objectField(schema, at, label, isRequired);
  const name = JSON.stringify(at);
  const attributes = { name, required: isRequired };
  const fallback = schema.default === undefined ? null : JSON.stringify(schema.default);
  let help = schema.description;
  let control;
  let encode = text => text;
  if (schema.enum) {
    control = choice(attributes, schema.enum.map(value => [JSON.stringify(value), asText(value)]), fallback);
  } else if (schema.type === "boolean") {
    control = choice(attributes, yesOrNo, fallback);
  } else if (schema.type === "integer" || schema.type === "number") {
    const step = schema.type === "integer" ? 1 : "any";
    const range = { step, min: schema.minimum, max: schema.maximum };
    control = el("input", { ...attributes, ...range, type: "number", value: fallback });
    encode = text => (isJSON(text) ? text : String(Number(text)));
  } else if (schema.type === "string") {
    control = el("textarea", { ...attributes, rows: 1 }, schema.default);
    encode = JSON.stringify;
  } else if (schema.type === "array" && schema.items?.type === "string") {
    help = `${help ?? ""} One to a line.`;
    control = el("textarea", { name }, schema.default?.join("\n"));
    encode = text => JSON.stringify(text.split("\n").filter(Boolean));
  } else {
    help = `${help ?? ""} ${schema.type ? `JSON: ${JSON.stringify(schema)}` : "Text, or JSON."}`;
    control = el("textarea", attributes, fallback);
    encode = text => (isJSON(text) ? text : JSON.stringify(text));
  }
  const read = entered => (entered.get(name) || isRequired ? encode(entered.get(name)) : undefined);
  return { controls: field(label, isRequired, help, control), read };
}

function objectField(schema, at, label, isRequired) {
  const members = Object.entries(schema.properties).map(([key, member]) =>
    ({ key, ...schemaField(member, [...at, key], isRequired && Boolean(schema.required?.includes(key))) }));
  const controls = members.map(member => member.controls);
  const read = entered => {
    const given = members.map(({ key, read }) => [JSON.stringify(key), read(entered)])
      .filter(([, text]) => text !== undefined);
    return given.length > 0 || isRequired ? `{${given.map(pair => pair.join(":"))}}` : undefined;
  };
  return { controls: at.length > 0 ? el("fieldset", el("legend", label), controls) : controls, read };
}

const answerControl = (runID, taskPath) => `answer ${runID} ${taskPath}`;

// answerOutcome says what came of the last answer, once its form is no longer among those that are shown.
function answerOutcome(actions, shown) {
  if (!actions.last?.startsWith("answer ") || shown.includes(actions.last)) return null;
  const error = actions.errorOf(actions.last);
  return error
    ? el("p.note.failed", { role: "alert" }, `Your answer was not taken: ${error.message}`)
    : el("p.note.completed", { role: "status" }, "Your answer is recorded.");
}

// answerForm returns the form that ends a wait, or null if this person has none to fill in.
function answerForm(actions, runID, taskPath, wait) {
  const control = answerControl(runID, taskPath);
  const answer = fields => post(path`api/runs/${runID}/answers`, `{"path":${JSON.stringify(taskPath)},${fields}}`);
  const form = (work, controls, ...buttons) =>
    actions.form(control, work, el(".fields", controls), actions.problem(control), el(".tools", buttons));
  if (wait.kind === "approval") {
    const verdict = (selector, value, name) => el(`button${selector}`, { name: "approved", value }, name);
    return form(
      entered => answer(`"approved":${entered.get("approved")},"comment":${JSON.stringify(entered.get("comment"))}`),
      // In a text area, Enter does not approve by accident.
      field("Comment", false, null, el("textarea", { name: "comment", rows: 1 })),
      verdict(".primary", "true", "Approve"), verdict(".danger", "false", "Reject"));
  }
  if (wait.kind === "ask") {
    const { controls, read } = schemaField(wait.schema ?? {}, [], true);
    return form(entered => answer(`"value":${read(entered)}`), controls, actions.button(".primary", control, "Answer"));
  }
  return wait.kind === "signal" && app.isOperator() && form(
    entered => post(path`api/runs/${runID}/signals/${entered.get("signal")}`, entered.get("value") || "null"),
    field("Value", false, "Text, or JSON.", el("textarea", { name: "value", rows: 1 })),
    wait.names.map(name => el("button", { name: "signal", value: name }, `Send ${name}`)));
}
