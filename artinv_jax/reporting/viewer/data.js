// The recording, as page.py embeds it, and the look of each kind of sample.

export const data = JSON.parse(document.getElementById("data").textContent);

export const STYLES = {
  measured: { colour: "#1c2530", dash: [], width: 1.5, css: "solid" },
  estimated: { colour: "#0072b2", dash: [6, 3], width: 1.8, css: "dashed" },
  repaired: { colour: "#d55e00", dash: [], width: 4, css: "solid" },
  "before repair": { colour: "#77818c", dash: [1.5, 3], width: 1.8, css: "dotted" },
  "90% interval": { colour: "#7f9db940", dash: [], width: 10, css: "solid" },
  gesture: { colour: "#009e7344", dash: [], width: 7, css: "solid" },
};

export async function bytesOf(base64) {
  return (await fetch(`data:application/octet-stream;base64,${base64}`)).arrayBuffer();
}

for (const layer of data.layers) {
  const values = new Float32Array(await bytesOf(layer.values));
  const rows = values.length / layer.names.length;
  layer.columns = new Map(
    layer.names.map((name, n) => [name, values.subarray(n * rows, (n + 1) * rows)]),
  );
}

// NaN in a gap, and outside of the layer.
export function valueAt(layer, name, time) {
  const row = Math.round((time - layer.start) * layer.rate);
  const column = layer.columns.get(name) ?? [];
  return column[row < 0 && row > -3 ? 0 : row] ?? NaN;
}

// The layer that holds a column's deviations, if any does.
export function doubtOf(name) {
  return data.layers.find((layer) => layer.columns.has(`${name}_sd`));
}

export function extent(columns) {
  let [low, high] = [Infinity, -Infinity];
  for (const column of columns) {
    for (const value of column) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return low < high ? [low, high] : low === high ? [low - 1, high + 1] : [-1, 1];
}

export function filledSpans(name) {
  return Object.hasOwn(data.filled, name) ? data.filled[name] : [];
}

export function useStyle(pen, kind) {
  const style = STYLES[kind];
  pen.strokeStyle = style.colour;
  pen.lineWidth = style.width;
  pen.setLineDash(style.dash);
}

// A cleared canvas, whose units are CSS pixels.
export function penFor(canvas, height = canvas.clientHeight) {
  const [width, scale] = [canvas.clientWidth, devicePixelRatio];
  const size = [Math.round(width * scale), Math.round(height * scale)];
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  const pen = canvas.getContext("2d");
  pen.setTransform(scale, 0, 0, scale, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.font = "12px system-ui, sans-serif";
  pen.lineJoin = "round";
  return { pen, width, height };
}
