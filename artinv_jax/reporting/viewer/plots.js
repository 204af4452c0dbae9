// Spectrogram, labels and trajectories over one axis of time.

import { data, doubtOf, extent, filledSpans, penFor, STYLES, useStyle, valueAt } from "data";
import { RATE, spectrogram } from "spectrogram";

export const GUTTER = 46;
const HEIGHTS = { sound: 120, tier: 22, variable: 84, axis: 24 };
const ranges = new Map();

export function drawPlots(canvas, { start, end, shown, samples, verdicts }) {
  const tiers = Object.values(data.tiers).filter((tier) => tier.length);
  const soundHeight = data.audio ? HEIGHTS.sound : 0;
  const height = soundHeight + tiers.length * HEIGHTS.tier + shown.length * HEIGHTS.variable;
  canvas.style.height = `${height + HEIGHTS.axis}px`;
  const { pen, width } = penFor(canvas);
  const x = (time) => GUTTER + ((time - start) / (end - start)) * (width - GUTTER);
  const frame = { pen, width, start, end, x };
  let top = 0;
  const panel = (size, draw) => {
    pen.save();
    pen.translate(0, top);
    pen.fillStyle = "#cfd6dd";
    pen.fillRect(GUTTER, size - 1, width, 1);
    pen.fillStyle = "#1c2530";
    draw(size);
    pen.restore();
    top += size;
  };
  if (data.audio) panel(soundHeight, (size) => drawSound(frame, samples, size));
  for (const tier of tiers) panel(HEIGHTS.tier, (size) => drawTier(frame, tier, size));
  for (const name of shown)
    panel(HEIGHTS.variable, (size) => drawVariable(frame, name, verdicts, size));
  panel(HEIGHTS.axis + 1, () => drawAxis(frame));
}

function clip({ pen, width }, size) {
  pen.beginPath();
  pen.rect(GUTTER, 0, width, size);
  pen.clip();
}

function drawSound({ pen, width, start, end }, samples, size) {
  pen.fillText(`${RATE / 2000} kHz`, 0, 11);
  pen.fillText("0", 0, size - 3);
  const columns = Math.max(1, Math.round(width - GUTTER));
  if (samples) pen.drawImage(spectrogram(samples, start, end, columns), GUTTER, 0, columns, size);
}

function drawTier(frame, tier, size) {
  const { pen, start, end, x } = frame;
  clip(frame, size);
  pen.textAlign = "center";
  for (const [first, last, label] of tier) {
    const [left, right] = [x(Math.max(first, start)), x(Math.min(last, end))];
    if (right - left < 2) continue;
    pen.fillRect(x(first), 0, 0.5, size);
    if (pen.measureText(label).width < right - left + 4)
      pen.fillText(label, (left + right) / 2, 15);
  }
}

function drawAxis({ pen, width, start, end, x }) {
  const least = ((end - start) * 70) / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((n) => n * power).find((size) => size >= least);
  pen.fillText("s", 0, 17);
  pen.textAlign = "center";
  for (let n = Math.ceil(start / step); n * step <= end; n++) {
    pen.fillRect(x(n * step), 0, 1, 4);
    pen.fillText(String(Number((n * step).toFixed(4))), x(n * step), 17);
  }
}

function drawVariable(frame, name, verdicts, size) {
  const { pen, x } = frame;
  const layers = data.layers.filter((layer) => layer.columns.has(name));
  if (!ranges.has(name)) ranges.set(name, rangeOf(layers, name));
  const [low, high] = ranges.get(name);
  const y = (value) => size - 8 - ((value - low) / (high - low)) * (size - 18);
  const decimals = Math.max(0, 1 - Math.floor(Math.log10(high - low)));
  for (const value of [low, high]) pen.fillText(value.toFixed(decimals), 0, y(value) + 4);
  clip(frame, size);
  if (doubtOf(name)) band(frame, layers[0], name, y);
  const box = (first, last, colour, height = size) => {
    pen.fillStyle = colour;
    if (last > frame.start && first < frame.end)
      pen.fillRect(x(first), size - height, x(last) - x(first), height);
  };
  const isNear = frame.end - frame.start < 40;
  for (const [onset, target, maximum, release, offset] of isNear &&
  Object.hasOwn(data.gestures, name)
    ? data.gestures[name]
    : []) {
    box(onset ?? NaN, offset ?? NaN, STYLES.gesture.colour, STYLES.gesture.width);
    box(target ?? NaN, release ?? NaN, "#009e7333");
    pen.fillStyle = "#00694d";
    pen.fillRect(x(maximum ?? NaN) - 0.5, size - 20, 1, 20);
  }
  for (const verdict of verdicts.filter((own) => name.startsWith(`${own.sensor}_`))) {
    box(verdict.start_s, verdict.end_s, "#d55e0018");
    pen.fillStyle = "#8a3d00";
    if (isNear) pen.fillText(verdict.word, x(verdict.start_s) + 2, size - 4);
  }
  for (const layer of layers.toReversed()) {
    useStyle(pen, layer.kind);
    trace(frame, layer, name, y, frame.start, frame.end);
  }
  useStyle(pen, "repaired");
  for (const [first, last] of filledSpans(name)) {
    trace(frame, layers[0], name, y, Math.max(first, frame.start), Math.min(last, frame.end));
  }
  const units = Object.hasOwn(data.units, name) ? data.units[name] : layers[0].unit;
  const title = units ? `${name} (${units})` : name;
  pen.fillStyle = "#ffffffdd";
  pen.fillRect(GUTTER, 1, pen.measureText(title).width + 12, 15);
  pen.font = "bold 12px system-ui, sans-serif";
  pen.fillStyle = "#1c2530";
  pen.fillText(title, GUTTER + 2, 13);
}

// What a repair has replaced may lie far off, and would flatten the rest.
function rangeOf(layers, name) {
  const kept = layers.filter((layer) => layer.kind !== "before repair");
  const [low, high] = extent(kept.map((layer) => layer.columns.get(name)));
  const room = doubtOf(name) ? (high - low) / 8 : 0;
  return [low - room, high + room];
}

// The 90% interval, a pixel at a time.
function band({ pen, width, start, end }, layer, name, y) {
  const doubt = doubtOf(name);
  pen.fillStyle = STYLES["90% interval"].colour;
  for (let pixel = GUTTER; pixel < width; pixel++) {
    const time = start + ((pixel + 0.5 - GUTTER) / (width - GUTTER)) * (end - start);
    const middle = valueAt(layer, name, time);
    const reach = data.interval * valueAt(doubt, `${name}_sd`, time);
    pen.fillRect(pixel, y(middle + reach), 1, y(middle - reach) - y(middle + reach));
  }
}

// Where many rows fall on one pixel, their extremes are drawn. A gap lifts the pen.
function trace({ pen, width, start, end, x }, layer, name, y, from, to) {
  const column = layer.columns.get(name);
  const rowAt = (time) => Math.round((time - layer.start) * layer.rate);
  const stride = Math.max(1, Math.floor(((end - start) * layer.rate) / width));
  let isDown = false;
  pen.beginPath();
  for (
    let row = Math.max(0, rowAt(from));
    row <= Math.min(rowAt(to), column.length - 1);
    row += stride
  ) {
    const part = column.subarray(row, row + stride);
    for (const value of stride > 1 ? [Math.min(...part), Math.max(...part)] : part) {
      pen[isDown ? "lineTo" : "moveTo"](x(layer.start + row / layer.rate), y(value));
      isDown = !Number.isNaN(value);
    }
  }
  if (stride > 1) pen.setLineDash([]);
  pen.stroke();
}
