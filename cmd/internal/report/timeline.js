// The timeline: each attempt is a bar, in the first lane that was free when it began.

const lanes = [];

function fillLanes() {
  const byEnd = attempts.toSorted((a, b) => a.end - b.end || a.start - b.start), free = [];
  let ended = 0;
  for (const attempt of attempts.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    const before = free.length;
    for (; byEnd[ended].lane !== undefined && byEnd[ended].end <= attempt.start; ended++) free.push(byEnd[ended].lane);
    if (free.length > before && free.length < 100) free.sort((a, b) => b - a);
    attempt.lane = free.pop() ?? lanes.push([]) - 1;
    lanes[attempt.lane].push(attempt);
  }
}

// An attempt that failed, in a task that then did not, is less alarming.
const toneOf = attempt => attempt.status === "failed" && attempt.task.status !== "failed" ? "retried" : attempt.status;

function drawTimeline() {
  const canvas = byId("timeline"), pen = canvas.getContext("2d"), palette = getComputedStyle(document.body);
  canvas.style.height = `${Math.min(Math.max(lanes.length * 14, 28), 224)}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const scale = (canvas.width - 2) / Math.max(worked, 1), height = canvas.height / lanes.length;
  for (const tone of ["retried", ...statuses.filter(status => status !== "failed")].reverse().concat("failed")) {
    pen.fillStyle = palette.getPropertyValue(`--${{ retried: "waiting", interrupted: "cancelled" }[tone] ?? tone}`);
    lanes.forEach((lane, row) => {
      let painted = 0; // most attempts of a long run share their pixels
      for (const attempt of lane) {
        const left = Math.floor(attempt.start * scale), right = Math.max(Math.floor(attempt.end * scale) - 1, left + 2);
        if (right <= painted || toneOf(attempt) !== tone) continue;
        pen.fillRect(left, row * height, right - left, Math.max(height > 5 ? height - 2 : height, 1));
        painted = right;
      }
    });
  }
  pen.fillStyle = palette.color;
  for (const session of sessions.slice(1)) pen.fillRect(session.start * scale, 0, devicePixelRatio, canvas.height);
}

function attemptAt(event) {
  const { clientWidth, clientHeight } = event.target, time = event.offsetX / clientWidth * worked;
  let nearest, least = 4 / clientWidth * worked;
  for (const attempt of lanes[Math.floor(event.offsetY / clientHeight * lanes.length)] ?? []) {
    const distance = Math.max(attempt.start - time, time - attempt.end, 0);
    if (distance < least) [nearest, least] = [attempt, distance];
  }
  return nearest;
}

fillLanes();
byId("peak").textContent = `${counted(attempts.length, "attempt")}, at most ${number(lanes.length)} at once${sessions.length > 1 ? "; a line marks each resume" : ""}`;
byId("axis").append(...[0, 1, 2, 3, 4].map(quarter => el("span", "", quarter ? duration(worked * quarter / 4) : "0")));
byId("legend").append(...[...new Set(attempts.map(toneOf))].map(tone => el("span", `toned ${tone}`, `■ ${tone}`)));
byId("timeline").onmousemove = event => {
  const attempt = attemptAt(event);
  event.target.title = attempt ? `${attempt.task.path}: ${attempt.status}, ${duration(attempt.end - attempt.start)}` : "";
};
byId("timeline").onclick = event => {
  const attempt = attemptAt(event);
  if (attempt) listTasks({ task: attempt.task });
};
addEventListener("resize", drawTimeline);
matchMedia("(prefers-color-scheme: dark)").onchange = drawTimeline;
drawTimeline();
