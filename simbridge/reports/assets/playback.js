// The drive from above, with the road drawn straight and the ego at a fixed position.

const playback = pageData.playback;
const series = Object.fromEntries(
  Object.entries(playback.series).map(([name, encoded]) => [name, decodeSeries(encoded)]),
);
const road = document.getElementById("road");
const [playButton, scrub, rate] = ["play", "scrub", "rate"].map((id) => document.getElementById(id));
const incidentButtons = [...document.querySelectorAll("#incidents button")];
const eyeLine = panels.flatMap((panel) => panel.lines).find((line) => line.name === "eye_openness");

const OTHER_LENGTH_M = 4.5;
const OTHER_WIDTH_M = 1.8;
const SHOULDER_M = 1.5;
const HEADER_PX = 34;
const BANNER_S = 2;
// The gap signal, the longitudinal direction, and the lane offset.
const NEIGHBOURS = [
  ["gap_front_m", 1, 0],
  ["gap_left_front_m", 1, 1],
  ["gap_right_front_m", 1, -1],
  ["gap_rear_m", -1, 0],
  ["gap_left_rear_m", -1, 1],
  ["gap_right_rear_m", -1, -1],
];
// A larger change between two frames means another lane or another vehicle, and is not interpolated.
const MAX_STEP = { lane: 0, lane_count: 0, lateral_position_m: 1.5, turn_signal: 0 };

series.distance_m = new Float64Array(playback.frame_count);
for (let frame = 1; frame < playback.frame_count; frame++) {
  series.distance_m[frame] =
    series.distance_m[frame - 1] + (series.speed_mps?.[frame] || 0) * playback.step_s;
}
MAX_STEP.distance_m = Infinity;

function sampleSeries(name, time) {
  const span = playback.spans.find(({ start_s, end_s }) => time >= start_s && time <= end_s);
  if (!span || !series[name]) return NaN;
  const position = Math.min(span.first_frame + (time - span.start_s) / playback.step_s, span.last_frame);
  const frame = Math.floor(position);
  const value = series[name][frame];
  // If the next frame has another vehicle or none, as after a collision, extrapolate the previous step.
  const steps = [series[name][frame + 1] - value, value - series[name][frame - 1]];
  return value + (position - frame) * (steps.find((step) => Math.abs(step) <= (MAX_STEP[name] ?? 8)) ?? 0);
}

function drawVehicle(context, x, y, length, width, fill) {
  context.fillStyle = fill;
  context.beginPath();
  context.roundRect(x - length / 2, y - width / 2, length, width, width / 4);
  context.fill();
  context.fillStyle = "#18202acc";
  context.fillRect(x + 0.1 * length, y - 0.38 * width, 0.14 * length, 0.76 * width);
  context.fillRect(x - 0.36 * length, y - 0.34 * width, 0.08 * length, 0.68 * width);
}

function drawScene({ context, width, height }, time) {
  const getCurrent = (name) => sampleSeries(name, time);
  const laneWidth = getCurrent("lane_width_m");
  const hasLaneCount = getCurrent("lane_count") > 0;
  const [lane, laneCount] = hasLaneCount ? [getCurrent("lane"), getCurrent("lane_count")] : [1, 3];
  const scale = Math.min((height - HEADER_PX - 8) / (laneCount * laneWidth + 2 * SHOULDER_M), width / 70, 12);
  const toX = (aheadM) => 0.4 * width + aheadM * scale;
  const toY = (lateralM) => (height + HEADER_PX) / 2 - (lateralM - ((laneCount - 1) * laneWidth) / 2) * scale;
  const distanceM = getCurrent("distance_m");

  context.fillStyle = "#3a424d";
  context.fillRect(
    0,
    toY((laneCount - 0.5) * laneWidth + SHOULDER_M),
    width,
    (laneCount * laneWidth + 2 * SHOULDER_M) * scale,
  );
  context.strokeStyle = "#e8ebef";
  context.lineWidth = 1.5;
  context.lineDashOffset = (distanceM % 12) * scale;
  for (let edge = 0; edge <= laneCount; edge++) {
    context.setLineDash(hasLaneCount && edge % laneCount === 0 ? [] : [3 * scale, 9 * scale]);
    context.stroke(new Path2D(`M0 ${toY((edge - 0.5) * laneWidth)}h${width}`));
  }
  context.setLineDash([]);

  const trail = new Path2D();
  for (let pastTime = time; pastTime > time - 4; pastTime -= 0.05) {
    const lateralM = sampleSeries("lateral_position_m", pastTime);
    if (!(Math.abs(lateralM - sampleSeries("lateral_position_m", Math.min(pastTime + 0.05, time))) < 1))
      break;
    trail.lineTo(toX(sampleSeries("distance_m", pastTime) - distanceM), toY(lateralM));
  }
  const gradient = context.createLinearGradient(toX(0), 0, 70, 0);
  gradient.addColorStop(0, "#62a8f5");
  gradient.addColorStop(1, "#62a8f500");
  context.strokeStyle = gradient;
  context.lineWidth = 3;
  context.stroke(trail);

  for (const [name, direction, laneOffset] of NEIGHBOURS) {
    const gap = getCurrent(name);
    if (!Number.isFinite(gap)) continue;
    const [centreX, centreY] = [
      toX(direction * (gap + (playback.length_m + OTHER_LENGTH_M) / 2)),
      toY((lane + laneOffset) * laneWidth),
    ];
    drawVehicle(context, centreX, centreY, OTHER_LENGTH_M * scale, OTHER_WIDTH_M * scale, "#b9c1cc");
    context.fillStyle = "#e8ebef";
    if (centreX > width || centreX < 0) {
      context.textAlign = direction > 0 ? "right" : "left";
      context.fillText(
        direction > 0 ? `${gap.toFixed(0)} m ›` : `‹ ${gap.toFixed(0)} m`,
        direction > 0 ? width - 8 : 8,
        centreY,
      );
    } else if (laneOffset === 0 && gap > 6) {
      context.textAlign = "center";
      context.fillText(`${gap.toFixed(0)} m`, toX((direction * (gap + playback.length_m)) / 2), centreY);
    }
  }

  const [length, egoWidth] = [playback.length_m * scale, playback.width_m * scale];
  const hasPosition = Number.isFinite(getCurrent("lateral_position_m"));
  context.save();
  context.translate(toX(0), toY(hasPosition ? getCurrent("lateral_position_m") : lane * laneWidth));
  context.rotate((-(getCurrent("heading_error_deg") || 0) * Math.PI) / 180);
  context.globalAlpha = hasPosition ? 1 : 0.55;
  drawVehicle(context, 0, 0, length, egoWidth, "#4a9df5");
  context.fillStyle = "#ff4040";
  if (getCurrent("brake") > 0.05) context.fillRect(-length / 2 - 2, -egoWidth / 2, 4, egoWidth);
  context.fillStyle = "#ffb020";
  if (getCurrent("turn_signal") && time % 0.7 < 0.4)
    context.fillRect(length / 2 - 6, (-getCurrent("turn_signal") * egoWidth) / 2 - 3, 6, 6);
  context.restore();
}

function drawHeader({ context, width }, time) {
  context.fillStyle = "#1c232d";
  context.fillRect(0, 0, width, HEADER_PX);
  context.font = `13px ${theme.fontFamily}`;
  const [speed, openness] = [sampleSeries("speed_mps", time), eyeLine ? getLineValue(eyeLine, time) : NaN];
  const readings = [
    formatClockTime(time, 1),
    Number.isFinite(speed) && `${(3.6 * speed).toFixed(0)} km/h`,
    eyeLine &&
      (Number.isNaN(openness)
        ? "eyes not seen"
        : openness < playback.eye_closed_threshold
          ? "eyes shut"
          : "eyes open"),
  ];
  context.textAlign = "left";
  readings.filter(Boolean).forEach((text, index) => {
    context.fillStyle = text === "eyes shut" ? "#ffb020" : "#e8ebef";
    context.fillText(text, 12 + 78 * index, HEADER_PX / 2);
  });

  let right = width - 8;
  for (const row of panels.flatMap((panel) => panel.rows)) {
    const isRecent = (times) => times?.some((onset) => onset <= time + 0.01 && time < onset + BANNER_S);
    if (!isRecent(row.times_s) && !isRecent(row.muted_times_s)) continue;
    const text = isRecent(row.times_s) ? row.title : `${row.title}, muted`;
    const bannerWidth = context.measureText(text).width + 16;
    if (right - bannerWidth < 240) break;
    context.fillStyle = { bad: "#c62f2f", warn: "#a86200", violet: "#7344b3" }[row.colour] ?? "#4a5566";
    context.beginPath();
    context.roundRect(right - bannerWidth, 6, bannerWidth, HEADER_PX - 12, 4);
    context.fill();
    context.fillStyle = "#fff";
    context.fillText(text, right - bannerWidth + 8, HEADER_PX / 2);
    right -= bannerWidth + 6;
  }
}

let playTime = 0;
let lastFrameMs = null;

function drawPlayback() {
  const surface = resetCanvas(road);
  surface.context.fillStyle = "#56705a";
  surface.context.fillRect(0, 0, surface.width, surface.height);
  if (Number.isFinite(sampleSeries("distance_m", playTime))) drawScene(surface, playTime);
  else {
    surface.context.fillStyle = "#fff";
    surface.context.fillText(
      "A drive this long has a playback only around its incidents.",
      12,
      surface.height / 2,
    );
  }
  drawHeader(surface, playTime);
}

function seekTo(time) {
  scrub.value = playTime = time;
  drawPlayback();
  showCursor(time);
}

function setPlaying(playing) {
  playButton.textContent = playing ? "Pause" : "Play";
  const wasPaused = lastFrameMs === null;
  lastFrameMs = playing ? performance.now() : null;
  if (playing && wasPaused) requestAnimationFrame(advancePlayback);
}

function advancePlayback() {
  if (lastFrameMs === null) return;
  const elapsed = (performance.now() - lastFrameMs) / 1000;
  lastFrameMs += 1000 * elapsed;
  seekTo(Math.min(playTime + elapsed * rate.value, scrub.max));
  playTime < scrub.max ? requestAnimationFrame(advancePlayback) : setPlaying(false);
}

function selectClip(time, button) {
  scrub.min = button ? Math.max(time - playback.pre_roll_s, 0) : view.start;
  scrub.max = button ? Math.min(time + playback.post_roll_s, pageData.duration_s) : view.end;
  for (const other of incidentButtons) other.setAttribute("aria-current", other === button);
  seekTo(time);
}

playButton.addEventListener("click", () => {
  if (playTime >= scrub.max) seekTo(Number(scrub.min));
  setPlaying(lastFrameMs === null);
});
scrub.addEventListener("input", () => seekTo(Number(scrub.value)));
// The timelines are taller than the viewport, so a click on them docks the playback at its bottom edge.
const setDocked = (docked) => document.getElementById("playback").classList.toggle("docked", docked);
document.getElementById("undock").addEventListener("click", () => setDocked(false));
timelineContainer.addEventListener("timeselect", (event) => {
  selectClip(event.detail);
  setDocked(true);
});
for (const button of incidentButtons) {
  button.addEventListener("click", () => {
    selectClip(Number(button.dataset.time), button);
    setViewRange(scrub.min - 20, scrub.max - scrub.min + 40);
    seekTo(Number(scrub.min));
    setPlaying(true);
  });
}
const mostSevereButton = incidentButtons[playback.most_severe_index];
selectClip(mostSevereButton ? Number(mostSevereButton.dataset.time) : 0, mostSevereButton);
if (mostSevereButton) document.getElementById("incidents").scrollTop = mostSevereButton.offsetTop - 60;
registerRedraw(road, drawPlayback);
