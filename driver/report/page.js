"use strict";
// Names come from the model's file, so they only ever become text nodes.

const SVG_TAGS = new Set(["svg", "path", "line", "circle", "rect", "text", "title"]);
const COLOURS = ["#3b7dd8", "#e8833a", "#3aa76d", "#c950a0", "#8a6fd6", "#c9a227", "#2fb0c0", "#d65454", "#7f8c99"];
const ROW_HEIGHT = 22;
const LANE_WIDTH = 9;
const MOST_LANES = 24;

function make(tag, attributes, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) element.append(child);
  return element;
}

const sum = (values) => values.reduce((a, b) => a + b, 0);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const rounded = (value) => String(Number(value.toPrecision(3)));
const rate = (row) => row.operations / row.seconds / 1e9;

function withUnit(value, base, units) {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log(value) / Math.log(base))));
  return `${rounded(value / base ** power)} ${units[power]}`;
}
const bytes = (count) => withUnit(count, 1024, ["B", "KiB", "MiB", "GiB"]);
const time = (seconds) => withUnit(seconds * 1e6, 1000, ["µs", "ms", "s"]);

// An axis places a value between 0 and 1.
function linearAxis(start, end, title, label = rounded, unit = 1) {
  const span = end - start || 1;
  const decade = unit * 10 ** Math.floor(Math.log10(span / unit / 2));
  const step = decade * [1, 2, 5].find((factor) => span / (decade * factor) <= 7);
  const first = Math.ceil(start / step);
  const ticks = Array.from({ length: Math.floor(end / step) - first + 1 }, (_, i) => (first + i) * step);
  return { title, label, ticks, place: (value) => (value - start) / span };
}

function logAxis(values, title) {
  const low = Math.floor(Math.log10(least(values)));
  const high = Math.log10(most(values) * 1.6);
  const ticks = Array.from({ length: Math.floor(high - low) + 1 }, (_, i) => 10 ** (low + i));
  return { title, label: rounded, ticks, start: 10 ** low, end: 10 ** high,
           place: (value) => (Math.log10(value) - low) / (high - low) };
}

// `draw` gets the functions that turn values into coordinates.
function chart(heading, caption, across, up, draw) {
  const [left, right, top, bottom] = [62, 610, 20, 300];
  const x = (value) => left + across.place(value) * (right - left);
  const y = (value) => bottom - up.place(value) * (bottom - top);
  const picture = make("svg", { viewBox: "0 0 624 338", role: "img", "aria-label": heading },
    across.ticks.flatMap((tick) => [
      make("line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: bottom }),
      make("text", { x: x(tick), y: bottom + 14, "text-anchor": "middle" }, across.label(tick))]),
    up.ticks.flatMap((tick) => [
      make("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      make("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, up.label(tick))]),
    make("text", { x: (left + right) / 2, y: bottom + 32, "text-anchor": "middle" }, across.title),
    make("text", { x: 0, y: 10 }, up.title),
    draw(x, y));
  return make("section", {}, make("h2", {}, heading), make("p", {}, caption), picture);
}

class Page {
  constructor(model) {
    this.model = model;
    this.kernels = model.rows.filter((row) => "kernel" in row);
    this.total = sum(this.kernels.map((row) => row.seconds));
    this.isTuned = this.kernels.some((row) => "untuned" in row);
    const seconds = new Map();
    for (const row of this.kernels) seconds.set(row.template, (seconds.get(row.template) ?? 0) + row.seconds);
    this.templates = [...seconds].sort((a, b) => b[1] - a[1]);
    this.details = make("div", { class: "details" });
    this.list = make("div", { class: "network" });
    this.elements = new Map();
  }

  colour(template) {
    return COLOURS[this.templates.findIndex(([name]) => name === template) % COLOURS.length];
  }

  share(seconds) {
    return `${(100 * seconds / (this.total || 1)).toFixed(1)}%`;
  }

  choose(row, scrolls) {
    this.list.querySelector(".chosen")?.classList.remove("chosen");
    this.elements.get(row)?.classList.add("chosen");
    if (scrolls) this.elements.get(row)?.scrollIntoView({ block: "center" });
    const facts = "kernel" in row
      ? [`${time(row.seconds)}, ${this.share(row.seconds)} of the run; reads and writes ${bytes(row.bytes)}`,
         `Schedule (${row.source}): ${row.schedule}`]
      : [];
    this.details.replaceChildren(make("b", {}, row.summary),
      ...[...facts, `Nodes: ${row.nodes.join(", ") || "none"}`].map((line) => make("div", {}, line)));
  }

  mark(tag, row, attributes, text) {
    return make(tag, { class: "pick", fill: this.colour(row.template), onclick: () => this.choose(row, true), ...attributes },
      make("title", {}, `${row.kernel}: ${row.summary}\n${text}`));
  }

  header() {
    const { model } = this;
    const figure = (value, name) => make("div", {}, make("b", {}, value), name);
    const clock = `${(model.hertz / 1e9).toFixed(1)} GHz`;
    const threads = `${model.threads} thread${model.threads === 1 ? "" : "s"}`;
    return [
      make("h1", {}, model.title),
      make("p", {}, model.estimated
        ? `${model.cpu}, ${threads}. Nothing was run: all times are estimates, for a clock of ${clock}.`
        : `${model.cpu}, ${threads}, measured at about ${clock}.`),
      make("div", { class: "figures" },
        figure(time(this.total), model.estimated ? "estimated" : "all kernels"),
        this.isTuned ? figure(time(sum(this.kernels.map((row) => row.untuned))), "untuned") : [],
        figure(withUnit(sum(this.kernels.map((row) => row.operations)), 1000, ["", "k", "M", "G", "T"]), "operations"),
        figure(this.kernels.length, "kernels"),
        figure(bytes(model.weights_bytes), "weights"),
        figure(bytes(model.arena_bytes), "arena")),
      make("div", { class: "shares" }, this.templates.map(([name, seconds]) =>
        make("div", { style: `flex: ${seconds / this.total}; background: ${this.colour(name)}` }))),
      make("div", { class: "legend" }, this.templates.map(([name, seconds]) =>
        make("span", {}, make("i", { style: `background: ${this.colour(name)}` }), `${name} ${this.share(seconds)}`))),
    ];
  }

  roofline() {
    const rows = this.kernels.filter((row) => row.operations > 0 && row.seconds > 0)
      .sort((a, b) => b.seconds - a.seconds);
    const intensity = (row) => row.operations / row.bytes;
    const peak = this.model.peak / 1e9;
    const bandwidths = Object.entries(this.model.bandwidths).map(([name, speed]) => [name, speed / 1e9]);
    const across = logAxis([1, 30, ...rows.map(intensity)], "operations per byte");
    const up = logAxis([peak / 20, peak, ...rows.map(rate)], "GFLOP/s");
    const caption = "Area is time. The roofs are estimates for float32. Winograd and narrower types can pass them.";
    return chart("Roofline", caption, across, up, (x, y) => [
      ...bandwidths.flatMap(([name, speed]) => {
        const start = Math.max(across.start, up.start / speed);
        const middle = Math.sqrt(start * peak / speed);
        return [
          make("path", { class: "roof", d: `M${x(start)},${y(start * speed)}L${x(peak / speed)},${y(peak)}H${x(across.end)}` }),
          make("text", { x: x(middle) - 4, y: y(middle * speed) - 5, "text-anchor": "end" }, name)];
      }),
      make("text", { x: x(peak / most(bandwidths.map(([, speed]) => speed))), y: y(peak) - 5, "text-anchor": "end" }, `peak ${rounded(peak)}`),
      ...rows.map((row) => this.mark("circle", row,
        { cx: x(intensity(row)), cy: y(rate(row)), r: Math.max(2, 42 * Math.sqrt(row.seconds / this.total)) },
        `${time(row.seconds)}, ${rounded(rate(row))} GFLOP/s`))]);
  }

  arena() {
    const size = this.model.arena_bytes;
    const across = linearAxis(0, this.kernels.length, "kernel", String);
    across.ticks = across.ticks.filter(Number.isInteger);
    const up = linearAxis(0, size, "offset", bytes, 1024 ** Math.floor(Math.log2(size || 1) / 10));
    const caption = "Each tensor, from the kernel that writes it to the last that reads it. Temporaries are grey.";
    return chart("The arena over time", caption, across, up, (x, y) => this.model.blocks.map((block) =>
      this.mark("rect", this.kernels[block.first], {
        x: x(block.first), width: x(block.last + 1) - x(block.first),
        y: y(block.offset + block.bytes), height: Math.max(0.8, y(0) - y(block.bytes)),
        ...(block.temporary && { fill: "#9aa3ad" }),
      }, bytes(block.bytes))));
  }

  layerErrors() {
    const { quantization } = this.model;
    if (!quantization?.layers.length) return [];
    const { layers } = quantization;
    const across = linearAxis(0, layers.length, "layer", String);
    across.ticks = across.ticks.filter(Number.isInteger);
    const up = linearAxis(0, 1.05 * most(layers.map((layer) => layer.error)) || 1, "RMS error of the outputs");
    const caption = `With only that layer in 8 bits. Blue layers are 8-bit, and grey ones stay float. ` +
      `Together they give ${rounded(quantization.error)}, on ${quantization.checked_samples} samples that were not calibrated on.`;
    return chart("Error by layer", caption, across, up, (x, y) => layers.map((layer, i) => {
      const height = Math.max(2, y(0) - y(layer.error));
      const fill = layer.type === "int8" ? COLOURS[0] : COLOURS.at(-1);
      return make("rect", { class: "pick", x: x(i), width: x(i + 1) - x(i), y: y(0) - height, height, fill },
        make("title", {}, `${layer.node}\n${layer.error ? `error ${rounded(layer.error)}; ` : ""}` +
          (layer.reason ? `float, since ${layer.reason}` : "8-bit")));
    }));
  }

  tuningCurve() {
    const { curve } = this.model;
    if (!curve.length) return [];
    const across = linearAxis(0, curve.at(-1)[0], "seconds of tuning");
    const times = curve.map(([, seconds]) => seconds);
    const up = linearAxis(0.9 * least(times), 1.02 * most(times), "time of one run", time);
    const caption = "By the best schedule that each kernel has so far.";
    return chart("Tuning", caption, across, up, (x, y) => make("path", {
      class: "curve",
      d: curve.map(([elapsed, seconds], i) => i ? `H${x(elapsed)}V${y(seconds)}` : `M${x(elapsed)},${y(seconds)}`).join(""),
    }));
  }

  // A result keeps a lane, as a branch does in a commit graph, until its last reader.
  lanes() {
    const { rows } = this.model;
    const lastReader = rows.map((_, i) => i);
    rows.forEach((row, i) => row.producers.forEach((producer) => { lastReader[producer] = i; }));
    const busyUntil = [];
    return rows.map((_, i) => {
      const free = busyUntil.findIndex((end) => end <= i);
      const lane = free < 0 ? busyUntil.length : free;
      busyUntil[lane] = lastReader[i];
      return Math.min(lane, MOST_LANES - 1);
    });
  }

  dataFlow(lanes, width) {
    const { rows } = this.model;
    const x = (i) => (lanes[i] + 0.7) * LANE_WIDTH;
    const y = (i) => (i + 1.5) * ROW_HEIGHT;
    const edges = rows.flatMap((row, i) => row.producers.map((from) =>
      `M${x(from)},${y(from)}V${y(i) - ROW_HEIGHT * 0.7}L${x(i)},${y(i)}`));
    return make("svg", { width, height: (rows.length + 1) * ROW_HEIGHT }, make("path", { d: edges.join("") }),
      rows.map((row, i) => make("circle", { cx: x(i), cy: y(i), r: 3.5, fill: row.template ? this.colour(row.template) : "currentColor" })));
  }

  line(kind, cells) {
    const classes = ["number", "", "", "", "number", "", "number", "number", "nodes"];
    return make("div", { class: `row ${kind}` }, cells.map((cell, i) => make("span", { class: classes[i] }, cell)));
  }

  rowLine(row, slowest) {
    const nodes = row.nodes.join(", ");
    const element = "kernel" in row
      ? this.line("kernel", [row.kernel, row.summary, row.type, row.template, (row.seconds * 1e3).toFixed(3),
          make("i", { class: "bar", style: `width: ${100 * row.seconds / slowest}%; background: ${this.colour(row.template)}` }),
          row.operations && row.seconds ? rate(row).toFixed(1) : "",
          row.untuned ? (row.untuned / row.seconds).toFixed(2) : "", nodes])
      : this.line("port", ["", row.summary, "", "", "", "", "", "", nodes]);
    element.title = row.summary;
    element.onclick = () => this.choose(row, false);
    this.elements.set(row, element);
    return element;
  }

  fillList(isSorted, filter) {
    const matches = (row) => [row.summary, row.type ?? "", row.template ?? "", ...row.nodes].some((text) => text.toLowerCase().includes(filter));
    const rows = (isSorted ? [...this.kernels].sort((a, b) => b.seconds - a.seconds) : this.model.rows).filter(matches);
    const showsFlow = !isSorted && !filter;
    const lanes = this.lanes();
    const width = showsFlow ? (most(lanes) + 1.5) * LANE_WIDTH : 0;
    const slowest = most(this.kernels.map((row) => row.seconds));
    this.list.replaceChildren(
      make("div", { style: `margin-left: ${width}px; --gain: ${this.isTuned ? 64 : 0}px` },
        this.line("head", ["#", "kernel", "type", "template", "ms", "", "GFLOP/s", this.isTuned ? "speedup" : "", "nodes"]),
        rows.map((row) => this.rowLine(row, slowest))),
      showsFlow ? this.dataFlow(lanes, width) : "");
  }

  network() {
    const update = () => this.fillList(order.selectedIndex === 1, search.value.toLowerCase());
    const order = make("select", { onchange: update, "aria-label": "Order" },
      make("option", {}, "In the order of the run"), make("option", {}, "Slowest first"));
    const search = make("input", { oninput: update, type: "search", placeholder: "Find a node or a kernel" });
    update();
    return [make("h2", {}, "Network"),
      make("p", {}, "One line for each kernel, with the model's nodes that it stands for. Click one for all its layers and its schedule."),
      make("div", { class: "controls" }, order, search), this.list, this.details];
  }

  show() {
    document.title = `${this.model.title} - nncc`;
    document.querySelector("main").replaceChildren(...this.header(),
      make("div", { class: "charts" }, this.roofline(), this.arena(), this.layerErrors(), this.tuningCurve()), ...this.network());
  }
}

const models = JSON.parse(document.getElementById("data").textContent);
if (models.length > 1) {
  document.querySelector("nav").append(make("select",
    { onchange: (event) => new Page(models[event.target.selectedIndex]).show(), "aria-label": "Model" },
    models.map((model) => make("option", {}, `${model.title} on ${model.cpu}`))));
}
new Page(models[0]).show();
