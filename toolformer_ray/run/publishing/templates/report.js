"use strict";
// What every report does. The script that follows it draws one kind of example, and calls `start`.
// No rule is applied here: each count and verdict is looked up in a table that covers every combination of stops.
// Text from the corpus, the model and the tools enters the page through `element` alone, as text nodes.
const { tools, totals, samples, fates, paperThresholds, paths } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 30;
const KEY_STEPS = { ArrowLeft: -1, ArrowDown: -1, PageDown: -5, ArrowRight: 1, ArrowUp: 1, PageUp: 5 };
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en-US");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const toolNamed = new Map(tools.map((tool) => [tool.name, tool]));
const thresholdOf = (tool) => tool.stops[tool.at];
const callText = (call) => `[${call.tool}(${call.input}) -> ${call.result}]`;
// Each sample comes in random order; taking turns between them mixes tools and outcomes.
const examples = samples.flatMap((sample) => sample.map((example, rank) => ({ ...example, rank })));
let shown = PAGE;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Reads what `Table.to_json` wrote, with each tool at its slider, or one of them at another stop.
function lookUp([gaps, changes], moved, stop) {
  let [place, sum] = [0, 0];
  gaps.forEach((gap, i) => {
    place += gap;
    const applies = (tool) => Math.floor(place / tool.stride) % tool.stops.length <= (tool === moved ? stop : tool.at);
    if (tools.every(applies)) sum += changes[i];
  });
  return sum;
}

function markOf(call) {
  return element("mark", { dir: "ltr" }, `[${call.tool}(`, element("bdi", {}, call.input), ") -> ", element("bdi", {}, call.result), "]");
}

function callRow(call, text, ...verdict) {
  const figures = ["no call", "empty result", "with result", "gain"].map((label, i) =>
    element("div", {}, element("dt", {}, label), element("dd", {}, [...call.losses, call.gain][i].toFixed(2))),
  );
  const left = element("div", {}, text, element("small", {}, ...verdict));
  return element("div", { className: `call ${call.drop ? "missed" : "kept"}` }, left, element("dl", {}, ...figures));
}

function setUpChart(tool, redraw) {
  const { chart, low, high, stops } = tool;
  const tallest = Math.max(...tool.bars);
  const edge = (i) => +(low + ((high - low) * i) / tool.bars.length).toFixed(2);
  tool.bars.forEach((count, i) => {
    const bar = element("i", { title: `${counted(count, "candidate")} with a gain from ${edge(i)} to ${edge(i + 1)}` });
    bar.style.height = count ? `max(2px, ${(100 * count) / tallest}%)` : "0";
    bar.dataset.gain = edge(i + 0.5);
    chart.querySelector(".histogram").append(bar);
  });

  const onAxis = (value) => Math.min(Math.max(value, low), high);
  const put = (mark, value) => {
    mark.style.left = `${(100 * (onAxis(value) - low)) / (high - low)}%`;
    chart.querySelector(".axis").append(mark);
  };
  const power = 10 ** Math.floor(Math.log10((high - low) / 8));
  const tick = [1, 2, 5, 10].map((each) => each * power).find((each) => (high - low) / each <= 8);
  for (let i = Math.ceil(low / tick); i * tick <= high; i++) put(element("span", {}, String(+(i * tick).toFixed(2))), i * tick);
  for (const stop of stops) put(element("i", {}), stop);

  const slider = chart.querySelector("input");
  const moveTo = (at) => {
    tool.at = Math.min(Math.max(at, 0), stops.length - 1);
    slider.value = thresholdOf(tool);
    redraw();
  };
  slider.value = tool.threshold;
  slider.addEventListener("input", () => {
    const distances = stops.map((stop) => Math.abs(onAxis(stop) - slider.valueAsNumber));
    moveTo(distances.indexOf(Math.min(...distances)));
  });
  slider.addEventListener("keydown", (event) => {
    if (!KEY_STEPS[event.key] || event.altKey) return;
    event.preventDefault();
    moveTo(tool.at + KEY_STEPS[event.key]);
  });
}

function drawCharts(view) {
  const moved = tools.filter((tool) => thresholdOf(tool) !== tool.threshold);
  const flags = moved.map((tool) => `--threshold ${tool.flag}=${thresholdOf(tool)}`).join(" ");
  for (const tool of tools.filter((each) => each.chart)) {
    const part = (selector) => tool.chart.querySelector(selector);
    part("input").ariaValueText = String(thresholdOf(tool));
    for (const bar of part(".histogram").children) bar.classList.toggle("passes", bar.dataset.gain >= thresholdOf(tool));
    part(".live").replaceChildren(
      "At a threshold of ", element("b", {}, String(thresholdOf(tool))), ": ",
      element("b", {}, counted(lookUp(tool.calls), "call")), ` in ${counted(lookUp(tool.documents), view.document)}`,
      element("span", { className: "muted" }, tool.floor >= tool.low ? ` · the floor is ${tool.floor}` : ""),
    );
    part(".command").hidden = !moved.includes(tool);
    part(".command code").textContent = `toolformer refilter ${paths.run} ${flags} --out ${paths.out}`;
  }
}

function drawCounts(view) {
  const row = (tag, name, cells) => element("tr", {}, element("th", {}, name), ...cells.map((cell) => element(tag, {}, cell)));
  const cell = (tool, threshold) => {
    const at = tool.chart ? tool.stops.indexOf(threshold) : 0;
    if (threshold < tool.floor) return "under the floor";
    return at < 0 ? "–" : `${number(lookUp(tool.documents, tool, at))} (${number(lookUp(tool.calls, tool, at))})`;
  };
  byId("counts").replaceChildren(
    row("th", "Tool", [...paperThresholds.map((value) => value.toFixed(1)), "At the slider"]),
    ...tools.map((tool) => row("td", tool.name, [...paperThresholds, thresholdOf(tool)].map((value) => cell(tool, value)))),
  );
  const calls = tools.reduce((sum, tool) => sum + lookUp(tool.calls), 0);
  const where = view.total({ rows: lookUp(totals.rows), documents: lookUp(totals.documents) });
  byId("total").replaceChildren("All tools at the sliders: ", element("b", {}, `${counted(calls, "call")} in ${where}`));
}

function drawExamples(view) {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const [tool, status] = [byId("tool").value, byId("status").value];
  const least = (measure) => (example) => Math.min(...example.calls.map(measure));
  const order = {
    random: (example) => example.rank,
    highest: least((call) => -call.gain),
    nearest: least((call) => Math.abs(call.gain - thresholdOf(toolNamed.get(call.tool)))),
  }[byId("order").value];
  const matches = examples
    .filter((example) => !tool || example.calls.some((call) => call.tool === tool))
    .filter((example) => !status || (status === "kept") === example.kept)
    .filter((example) => words.every((word) => example.searched.includes(word)))
    .sort((a, b) => order(a) - order(b));
  const item = (example) => element("li", { className: example.kept ? "kept" : "missed" }, ...view.draw(example));
  byId("examples").replaceChildren(...matches.slice(0, shown).map(item));
  byId("matches").textContent = `${number(matches.length)} of ${number(examples.length)}`;
  byId("more").hidden = matches.length <= shown;
}

// A view has the noun for a `document`, and gives the `total` in words, an example's `text` and, by `draw`, its nodes.
function start(view) {
  const redraw = () => {
    for (const example of examples) {
      for (const call of example.calls) call.drop = fates[lookUp(call.fates)];
      example.kept = example.calls.some((call) => !call.drop);
    }
    drawCharts(view);
    drawCounts(view);
    drawExamples(view);
  };
  for (const example of examples) example.searched = `${example.id} ${view.text(example)}`.toLowerCase();
  tools.forEach((tool, i) => {
    tool.at = tool.stops.indexOf(tool.threshold);
    tool.stride = tools.slice(i + 1).reduce((product, later) => product * later.stops.length, 1);
    tool.chart = byId(`tool-${i}`).querySelector(".chart");
    if (tool.chart) setUpChart(tool, redraw);
    byId("tool").append(element("option", { value: tool.name }, tool.name));
  });
  const show = (count) => {
    shown = count;
    drawExamples(view);
  };
  for (const id of ["search", "tool", "status", "order"]) byId(id).addEventListener("input", () => show(PAGE));
  byId("more").addEventListener("click", () => show(shown + PAGE));
  redraw();
}
