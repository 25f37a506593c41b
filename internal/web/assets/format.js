// Numbers, times and values as text. Durations are in microseconds.

// statuses has what needs attention most first.
const statuses = ["failed", "interrupted", "running", "waiting", "cancelled", "completed", "skipped"];

const number = n => n.toLocaleString("en");
const counted = (n, noun, plural = `${noun}s`) => `${number(n)} ${n === 1 ? noun : plural}`;
const sentence = text => text.charAt(0).toUpperCase() + text.slice(1);
const sum = numbers => numbers.reduce((total, n) => total + n, 0);

// duration words a time as `starflow runs show` does.
function duration(micros) {
  if (micros < 1e3) return "<1ms";
  const millis = Math.round(micros / 1e3);
  if (millis < 1e3) return `${millis}ms`;
  if (micros < 1e7) return `${millis / 1e3}s`;
  const seconds = Math.round(micros / 1e6);
  const hours = Math.floor(seconds / 3600);
  const minutes = Math.floor(seconds / 60) % 60;
  return `${hours ? `${hours}h` : ""}${hours || minutes ? `${minutes}m` : ""}${seconds % 60}s`;
}

// took words the time of a task or an attempt. One that waits or was cut off has none.
function took({ began, ended, status }, end) {
  if (status === "waiting") return "";
  if (began && ended) return duration(ended - began);
  return began && status === "running" ? `${duration(end - began)}…` : "";
}

// dateTime words a time in a zone, or else in the reader's.
function dateTime(time, timeZone) {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString("en", {
    timeZone, year, month: "short", day: "numeric",
    hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
  });
}

// relative words a time as "5 minutes ago" or "in 2 hours".
function relative(time) {
  const seconds = (new Date(time) - Date.now()) / 1e3;
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= size) ?? ["second", 1];
  return new Intl.RelativeTimeFormat("en", { numeric: "auto" }).format(Math.round(seconds / size), unit);
}

// timeOf returns the time of a moment of a run, which counts from its start.
const timeOf = (run, moment) => Date.parse(run.started) + moment / 1e3;

// money words a cost as `starflow runs show` does. An unknown one is "".
function money(dollars) {
  if (dollars == null) return "";
  return `$${dollars.toFixed(dollars > 0 ? Math.max(2, 1 - Math.floor(Math.log10(dollars))) : 2)}`;
}

function tokens(usage) {
  if (!usage?.total_tokens) return "";
  const cached = usage.cached_tokens ? `, ${number(usage.cached_tokens)} cached` : "";
  const parts = `${number(usage.prompt_tokens)} in${cached}, ${number(usage.completion_tokens)} out`;
  return `${number(usage.total_tokens)} (${parts})`;
}

const position = pos => (pos?.file ? [pos.file, pos.line, pos.column].filter(Boolean).join(":") : "");

// indented lays out long JSON over lines. It works on the text, since parsing would round large numbers.
function indented(text) {
  if (text.length <= 40 || !/^[[{]/.test(text) || text.includes("\n") || !isJSON(text)) return text;
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(depth)}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\[\]|\{\}|[[\]{},:]| +/g, token => {
    if (token === "[" || token === "{") depth++;
    if (token === "]" || token === "}") depth--;
    if (token === "[" || token === "{" || token === ",") return token + newLine();
    if (token === "]" || token === "}") return newLine() + token;
    return token === ":" ? ": " : token.trim();
  });
}

function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
