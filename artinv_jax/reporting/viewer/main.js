// Playing, seeking and zooming: the state that the pictures are drawn from.

import { bytesOf, data, doubtOf, STYLES } from "data";
import { drawMouth, sensors } from "mouth";
import { drawPlots, GUTTER } from "plots";
import { startReview, verdicts } from "review";
import { RATE } from "spectrogram";

const element = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const state = {
  start: 0,
  end: data.duration,
  time: 0,
  shown: data.shown,
  selection: null,
  verdicts,
};
const audio = new Audio();
const boxes = new Map();
let lastFrame = null; // while it plays

const plotWidth = () => element("plots").clientWidth - GUTTER;
const pixelOf = (time) => GUTTER + ((time - state.start) / (state.end - state.start)) * plotWidth();

function timeOf(event) {
  const share =
    (event.clientX - element("plots").getBoundingClientRect().left - GUTTER) / plotWidth();
  return state.start + clamp(share, 0, 1) * (state.end - state.start);
}

function drawMoment() {
  const isShown = state.start <= state.time && state.time <= state.end;
  element("cursor").style.transform = `translateX(${isShown ? pixelOf(state.time) - 1 : -9}px)`;
  element("time").value = `${state.time.toFixed(3)} s of ${data.duration.toFixed(2)}`;
  drawMouth(element("mouth"), state.time);
}

function drawSelection(span) {
  element("selection").hidden = !span;
  const [left, right] = (span ?? [0, 0]).map((time) => Math.max(GUTTER, pixelOf(time)));
  Object.assign(element("selection").style, { left: `${left}px`, width: `${right - left}px` });
}

function draw() {
  for (const [name, box] of boxes) box.checked = state.shown.includes(name);
  drawPlots(element("plots"), state);
  drawSelection(state.selection);
  drawMoment();
  updateReview();
}

function seek(time) {
  state.time = clamp(time, 0, data.duration);
  if (data.audio) audio.currentTime = state.time;
  if (state.time < state.start || state.time > state.end) {
    const length = state.end - state.start;
    state.start = clamp(state.time - length / 2, 0, data.duration - length);
    state.end = state.start + length;
    draw();
  }
  drawMoment();
}

function zoom(start, end, selection) {
  Object.assign(state, { start: Math.max(0, start), end: Math.min(data.duration, end), selection });
  draw();
}

function tick(now) {
  if (lastFrame === null) return;
  const elapsed = (Math.max(0, now - lastFrame) / 1000) * element("speed").value;
  state.time = data.audio && !audio.ended ? audio.currentTime : state.time + elapsed;
  lastFrame = now;
  const [first, last] = state.selection ?? [state.start, state.end];
  if (state.time >= last) {
    seek(first);
    if (!(element("loop").checked && state.selection)) return togglePlay();
    if (data.audio && audio.paused) play();
  }
  drawMoment();
  requestAnimationFrame(tick);
}

function play() {
  audio.play().catch((error) => {
    if (error.name !== "AbortError") throw error; // which a quick pause causes
  });
}

function togglePlay() {
  lastFrame = lastFrame === null ? performance.now() : null;
  element("play").textContent = lastFrame === null ? "Play" : "Pause";
  if (lastFrame === null) return audio.pause();
  if (data.audio) play();
  requestAnimationFrame(tick);
}

const updateReview = startReview(sensors, {
  draw,
  selection: () => state.selection,
  show({ sensor, start_s, end_s }) {
    const margin = Math.max(0.3, (end_s - start_s) / 2);
    const own = ["x", "y"].map((axis) => `${sensor}_${axis}`).filter((name) => boxes.has(name));
    state.shown = [...own, ...state.shown.filter((name) => !/_[xy]$/.test(name))];
    zoom(start_s - margin, end_s + margin, null);
    seek(start_s);
  },
});

for (const name of data.variables) {
  const box = Object.assign(document.createElement("input"), { type: "checkbox" });
  box.onchange = () => {
    state.shown = [...boxes.keys()].filter((key) => boxes.get(key).checked);
    draw();
  };
  boxes.set(name, box);
  element("variables").appendChild(document.createElement("label")).append(box, ` ${name}`);
}
const kinds = new Set(data.layers.map((layer) => layer.kind));
if (Object.keys(data.filled).length) kinds.add("repaired");
if (data.variables.some(doubtOf)) kinds.add("90% interval");
if (Object.keys(data.gestures).length) kinds.add("gesture");
for (const kind of kinds) {
  const line = document.createElement("span");
  line.style.borderTop = `${Math.max(2, STYLES[kind].width)}px ${STYLES[kind].css} ${STYLES[kind].colour}`;
  element("legend").appendChild(document.createElement("li")).append(line, kind);
}
element("whose").textContent = data.whose;
element("play").onclick = togglePlay;
element("speed").onchange = () => {
  audio.playbackRate = Number(element("speed").value);
};
element("all").onclick = () => zoom(0, data.duration, null);
element("out").onclick = () => {
  const half = (state.end - state.start) / 2;
  zoom(state.start - half, state.end + half, state.selection);
};

element("stage").onpointerdown = (down) => {
  const stage = element("stage");
  const spanTo = (event) => [timeOf(down), timeOf(event)].sort((a, b) => a - b);
  const isDrag = (event) => Math.abs(event.clientX - down.clientX) > 6;
  const release = () => {
    stage.onpointermove = stage.onpointerup = null;
    drawSelection(state.selection);
  };
  stage.setPointerCapture(down.pointerId);
  stage.onpointercancel = release;
  stage.onpointermove = (event) => isDrag(event) && drawSelection(spanTo(event));
  stage.onpointerup = (event) => {
    const [first, last] = spanTo(event);
    release();
    const margin = (last - first) / 10;
    if (isDrag(event) && last - first > 0.005) zoom(first - margin, last + margin, [first, last]);
    seek(first);
  };
};

addEventListener("keydown", (event) => {
  const step = (event.shiftKey ? 10 : 1) / data.layers[0].rate;
  const action = {
    " ": togglePlay,
    ArrowLeft: () => seek(state.time - step),
    ArrowRight: () => seek(state.time + step),
    Escape: element("all").onclick,
  }[event.key];
  const isTheControls = event.target.matches(
    event.key === " " ? "button, input, select" : "select",
  );
  if (!action || isTheControls || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
});
addEventListener("resize", draw);

draw();
if (data.audio) {
  const bytes = await bytesOf(data.audio);
  audio.src = URL.createObjectURL(new Blob([bytes], { type: "audio/flac" }));
  const decoded = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(bytes);
  state.samples = decoded.getChannelData(0);
  draw();
}
document.body.dataset.ready = "yes";
