// Canvas, theme and formatting helpers for the timelines and the playback.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const theme = getComputedStyle(document.documentElement);
const getColour = (name) => theme.getPropertyValue(`--${name}`);

function formatClockTime(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const minutes = Math.floor(rounded / 60);
  const secondsText = (rounded - 60 * minutes).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  if (minutes < 60) return `${minutes}:${secondsText}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${secondsText}`;
}

// Clears `canvas` and scales it to the device's resolution. The returned context draws in CSS pixels.
function resetCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${theme.fontFamily}`;
  context.textBaseline = "middle";
  return { context, width, height };
}

// Calls `draw` when `element` is laid out or resized, and when the colour scheme changes.
function registerRedraw(element, draw) {
  new ResizeObserver(draw).observe(element);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}
