// Panels that share one time axis, one zoom and one cursor.

const GUTTER_PX = 84; // For the value axis. report.css has the same --gutter.
const MIN_VIEW_S = 2;
const TICK_STEPS_S = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];

const timelineContainer = document.getElementById("timelines");
const axis = timelineContainer.querySelector(".axis canvas");
const view = { start: 0, end: pageData.duration_s };
const panels = [...timelineContainer.querySelectorAll(".panel")].map((element, index) => {
  const panel = { ...pageData.panels[index], canvas: element.querySelector("canvas") };
  element.querySelectorAll(".legend-item").forEach((legendItem, lineIndex) => {
    const line = panel.lines[lineIndex];
    Object.assign(line, { values: decodeSeries(line.series), readout: legendItem.querySelector("output") });
    legendItem.addEventListener("click", () => {
      line.is_visible = !line.is_visible;
      legendItem.setAttribute("aria-pressed", line.is_visible);
      drawTimelines();
    });
  });
  return panel;
});

const getPlotWidth = () => axis.clientWidth - GUTTER_PX;
const getSecondsPerPixel = () => (view.end - view.start) / getPlotWidth();
const getPointerTime = (event) =>
  clamp(
    view.start + (event.clientX - axis.getBoundingClientRect().left - GUTTER_PX) * getSecondsPerPixel(),
    view.start,
    view.end,
  );
const toPixelOffset = (time) => (time - view.start) / getSecondsPerPixel();
const getLineValue = (line, time) =>
  line.values[Math.min(Math.round((time - line.start_s) / line.step_s), line.values.length - 1)];

function computeTimeTicks() {
  const step = TICK_STEPS_S.find((stepS) => stepS / getSecondsPerPixel() >= 70) ?? TICK_STEPS_S.at(-1);
  const ticks = [];
  for (let time = Math.ceil(view.start / step) * step; time <= view.end; time += step) {
    ticks.push({
      x: GUTTER_PX + Math.round(toPixelOffset(time)),
      label: formatClockTime(time, step < 1 ? 1 : 0),
    });
  }
  return ticks;
}

// Calls `callback` with the x coordinate and the samples of each pixel column.
function forEachPixelColumn(line, callback) {
  const samplesPerPixel = getSecondsPerPixel() / line.step_s;
  const first = (view.start - line.start_s) / line.step_s;
  for (let pixel = 0, width = getPlotWidth(); pixel < width; pixel++) {
    const start = Math.round(first + pixel * samplesPerPixel);
    const end = Math.max(Math.round(first + (pixel + 1) * samplesPerPixel), start + 1);
    callback(GUTTER_PX + pixel, line.values.subarray(Math.max(start, 0), Math.max(end, 0)));
  }
}

function drawLine(context, line, toY, isOnlyLine) {
  context.strokeStyle = context.fillStyle = getColour(line.colour);
  context.lineWidth = line.colour === "faint" ? 1 : 1.4;
  context.lineJoin = "round";
  const path = new Path2D();
  let isConnected = false;
  const addPoint = (x, value) => {
    if (Number.isFinite(value)) isConnected ? path.lineTo(x, toY(value)) : path.rect(x, toY(value), 0.1, 0.1);
    isConnected = Number.isFinite(value);
  };
  if (getSecondsPerPixel() < 4 * line.step_s) {
    const first = Math.max(Math.floor((view.start - line.start_s) / line.step_s), 0);
    const last = Math.min(Math.ceil((view.end - line.start_s) / line.step_s), line.values.length - 1);
    for (let index = first; index <= last; index++) {
      addPoint(GUTTER_PX + toPixelOffset(line.start_s + index * line.step_s), line.values[index]);
    }
  } else {
    // With many samples per pixel, draw their range as a band, so that spikes stay visible, and their mean as the line.
    context.globalAlpha = isOnlyLine ? 0.4 : 0.28;
    forEachPixelColumn(line, (x, samples) => {
      let [low, high, sum, count] = [Infinity, -Infinity, 0, 0];
      for (const value of samples) {
        if (!Number.isFinite(value)) continue;
        if (value < low) low = value;
        if (value > high) high = value;
        sum += value;
        count++;
      }
      if (count) context.fillRect(x, toY(high), 1, toY(low) - toY(high));
      addPoint(x + 0.5, line.follows_maximum && count ? high : sum / count);
    });
    context.globalAlpha = 1;
  }
  context.stroke(path);
}

function drawPlot(panel, { context, width, height }) {
  const toY = (value) => 7 + ((panel.high - value) / (panel.high - panel.low)) * (height - 14);
  context.textAlign = "right";
  for (const [value, label] of panel.ticks) {
    context.fillStyle = getColour("grid");
    context.fillRect(GUTTER_PX, Math.round(toY(value)), width, 1);
    context.fillStyle = getColour("muted");
    context.fillText(label, GUTTER_PX - 8, toY(value));
  }
  context.beginPath();
  context.rect(GUTTER_PX, 0, width, height);
  context.clip();
  const primaryLines = panel.lines.slice(0, panel.primary_line_count);
  const isMissingByX = new Map();
  for (const line of primaryLines)
    forEachPixelColumn(line, (x, samples) =>
      isMissingByX.set(x, (isMissingByX.get(x) ?? true) && samples.every(Number.isNaN)),
    );
  context.fillStyle = getColour("missing");
  for (const [x, isMissing] of isMissingByX) if (isMissing) context.fillRect(x, 0, 1, height);
  const visibleLines = panel.lines.filter((line) => line.is_visible);
  for (const line of visibleLines.reverse()) drawLine(context, line, toY, visibleLines.length === 1);
  context.fillStyle = getColour("ink");
  for (const [time, value] of panel.markers) {
    context.beginPath();
    context.arc(GUTTER_PX + toPixelOffset(time), toY(value), 3, 0, 2 * Math.PI);
    context.fill();
  }
  context.fillStyle = getColour("warn");
  for (const value of panel.thresholds) {
    for (let x = GUTTER_PX; x < width; x += 7) context.fillRect(x, Math.round(toY(value)), 4, 1);
  }
}

// Draws one row per event kind, or one per state of the panel's only line.
function drawRows(panel, { context, width, height }) {
  const rowHeight = Math.min((height - 6) / panel.rows.length, 18);
  const getRowTop = (row) => 3 + row * rowHeight + 1;
  context.textAlign = "right";
  panel.rows.forEach((row, index) => {
    context.fillStyle = getColour("muted");
    context.fillText(row.label, GUTTER_PX - 8, getRowTop(index) + rowHeight / 2 - 1, GUTTER_PX - 8);
    context.fillStyle = getColour("grid");
    context.fillRect(GUTTER_PX, Math.round(getRowTop(index) + rowHeight / 2 - 1), width, 1);
    context.strokeStyle = context.fillStyle = getColour(row.colour);
    for (const [times, draw] of [
      [row.times_s, "fillRect"],
      [row.muted_times_s, "strokeRect"],
    ]) {
      for (const time of times ?? []) {
        if (time < view.start || time > view.end) continue;
        const x = GUTTER_PX + Math.min(Math.round(toPixelOffset(time)), getPlotWidth() - 3);
        draw === "fillRect"
          ? context.fillRect(x - 1, getRowTop(index), 3, rowHeight - 2)
          : context.strokeRect(x - 1.5, getRowTop(index) + 0.5, 3, rowHeight - 3);
      }
    }
  });
  for (const line of panel.lines.filter((line) => line.is_visible)) {
    context.fillStyle = getColour(line.colour);
    forEachPixelColumn(line, (x, samples) => {
      for (const row of new Set(samples)) if (row >= 0) context.fillRect(x, getRowTop(row), 1, rowHeight - 2);
    });
  }
}

function drawTimelines() {
  const ticks = computeTimeTicks();
  for (const panel of panels) {
    const surface = resetCanvas(panel.canvas);
    surface.context.fillStyle = getColour("grid");
    for (const { x } of ticks) surface.context.fillRect(x, 0, 1, surface.height);
    (panel.rows.length ? drawRows : drawPlot)(panel, surface);
  }
  const { context, width, height } = resetCanvas(axis);
  context.fillStyle = getColour("muted");
  for (const { x, label } of ticks) {
    context.textAlign = x > width - 24 ? "right" : "center";
    context.fillText(label, x, height / 2);
  }
  document.getElementById("view").textContent =
    `${formatClockTime(view.start)} to ${formatClockTime(view.end)}`;
  showCursor(cursorTime);
}

function setViewRange(from, length) {
  length = clamp(length, Math.min(MIN_VIEW_S, pageData.duration_s), pageData.duration_s);
  view.start = clamp(from, 0, pageData.duration_s - length);
  view.end = view.start + length;
  drawTimelines();
}

const panView = (seconds) => setViewRange(view.start + seconds, view.end - view.start);

function zoomView(factor, anchorTime = isInView(cursorTime) ? cursorTime : (view.start + view.end) / 2) {
  setViewRange(anchorTime - (anchorTime - view.start) * factor, (view.end - view.start) * factor);
}

let cursorTime = NaN;
const isInView = (time) => time >= view.start && time <= view.end;

function positionOverlay(element, from, to = from) {
  element.style.left = `${axis.offsetLeft + GUTTER_PX + toPixelOffset(Math.min(from, to))}px`;
  element.style.width = `${Math.abs(to - from) / getSecondsPerPixel()}px`;
}

function showCursor(time) {
  cursorTime = time;
  const cursor = timelineContainer.querySelector(".cursor");
  cursor.hidden = !isInView(time);
  positionOverlay(cursor, time);
  document.getElementById("now").textContent = Number.isNaN(time) ? "" : formatClockTime(time, 1);
  for (const panel of panels) {
    for (const line of panel.lines) {
      const value = getLineValue(line, time);
      if (Number.isFinite(value))
        line.readout.textContent = panel.rows[value]?.label ?? value.toFixed(line.decimals);
      else line.readout.textContent = Number.isNaN(time) ? "" : value === Infinity ? "none" : "–";
    }
  }
}

const selection = timelineContainer.querySelector(".selection");
let drag = null;

timelineContainer.addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || event.target.tagName !== "CANVAS") return;
  timelineContainer.setPointerCapture(event.pointerId);
  drag = { x: event.clientX, time: getPointerTime(event), isPanning: event.shiftKey };
});
timelineContainer.addEventListener("pointermove", (event) => {
  if (drag?.isPanning) panView(drag.time - getPointerTime(event));
  else if (drag) {
    selection.hidden = false;
    positionOverlay(selection, drag.time, getPointerTime(event));
  }
  if (drag || event.target.tagName === "CANVAS") showCursor(getPointerTime(event));
});
timelineContainer.addEventListener("pointerup", (event) => {
  if (!drag) return;
  const time = getPointerTime(event);
  if (Math.abs(event.clientX - drag.x) < 4)
    timelineContainer.dispatchEvent(new CustomEvent("timeselect", { detail: time }));
  else if (!drag.isPanning) setViewRange(Math.min(drag.time, time), Math.abs(time - drag.time));
});
timelineContainer.addEventListener("lostpointercapture", () => {
  drag = null;
  selection.hidden = true;
});
timelineContainer.addEventListener(
  "dblclick",
  (event) => event.target.closest(".legend-item") || setViewRange(0, Infinity),
);
timelineContainer.addEventListener(
  "wheel",
  (event) => {
    if (event.ctrlKey || event.metaKey)
      zoomView(Math.exp(clamp(event.deltaY, -50, 50) / 100), getPointerTime(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) panView(event.deltaX * getSecondsPerPixel());
    else return; // The page scrolls.
    event.preventDefault();
  },
  { passive: false },
);

const actionsByKey = {
  "+": () => zoomView(0.5),
  "-": () => zoomView(2),
  0: () => setViewRange(0, Infinity),
  ArrowLeft: () => panView((view.start - view.end) / 4),
  ArrowRight: () => panView((view.end - view.start) / 4),
};
timelineContainer.addEventListener(
  "keydown",
  (event) => event.ctrlKey || event.metaKey || actionsByKey[event.key]?.(),
);
for (const button of document.querySelectorAll("[data-key]")) {
  button.addEventListener("click", actionsByKey[button.dataset.key]);
}
registerRedraw(timelineContainer, drawTimelines);
