"use strict";
// Text from the corpus, the model and the tools enters the page through `element` alone, as text nodes.
const { edges, tools, examples } = JSON.parse(document.getElementById("data").textContent);
const PAPER_THRESHOLDS = [0.5, 1, 2];
const PAGE = 30;
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en-US");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const toolNamed = new Map(tools.map((tool) => [tool.name, tool]));
let shown = PAGE;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function setUpTool(tool, card) {
  const first = edges.indexOf(tool.floor);
  const own = edges.indexOf(tool.threshold);
  // The axis ends past all but the top 0.5% of gains, which share the last bar.
  const tail = tool.calls.findLastIndex((count) => count > tool.calls[first] / 200);
  const last = Math.min(edges.length - 1, Math.max(tail + 1, own + 10, edges.indexOf(2)));
  const heights = edges.slice(first, last).map((_, i) => tool.calls[first + i] - (first + i + 1 < last ? tool.calls[first + i + 1] : 0));
  const tallest = Math.max(1, ...heights);
  const bars = heights.map((count, i) => {
    const bar = element("i", { title: `${counted(count, "call")} from a gain of ${edges[first + i]}` });
    bar.style.height = count ? `max(2px, ${(100 * count) / tallest}%)` : "0";
    return bar;
  });
  card.querySelector(".histogram").append(...bars);

  const tick = edges[last] - edges[first] > 8 ? 2 : edges[last] - edges[first] > 4 ? 1 : 0.5;
  for (let i = first; i <= last; i++) {
    if (edges[i] % tick) continue;
    const label = element("span", {}, String(edges[i]));
    label.style.left = `${(100 * (i - first)) / (last - first)}%`;
    card.querySelector(".axis").append(label);
  }

  const slider = Object.assign(card.querySelector("input"), { min: Math.min(first, own), max: last, value: own });
  const update = () => {
    const at = (tool.at = slider.valueAsNumber);
    slider.ariaValueText = String(edges[at]);
    bars.forEach((bar, i) => bar.classList.toggle("passes", first + i >= at));
    card.querySelector(".live").replaceChildren(
      "A gain of at least ", element("b", {}, String(edges[at])), ": ",
      element("b", {}, counted(tool.calls[at], "call")), ` in ${counted(tool.documents[at], "document")}`,
      element("span", { className: "muted" }, ` · run at ${tool.threshold}, floor ${tool.floor}`),
    );
  };
  slider.addEventListener("input", () => {
    update();
    drawCounts();
    drawExamples();
  });
  update();
}

function drawCounts() {
  const row = (name, cells) => element("tr", {}, element("th", {}, name), ...cells.map((cell) => element("td", {}, cell)));
  const cell = (tool, at) => (edges[at] < tool.floor ? "under the floor" : `${number(tool.documents[at])} (${number(tool.calls[at])})`);
  byId("counts").replaceChildren(
    row("Tool", [...PAPER_THRESHOLDS.map((value) => value.toFixed(1)), "At the slider"]),
    ...tools.map((tool) => row(tool.name, [...PAPER_THRESHOLDS.map((value) => edges.indexOf(value)), tool.at].map((at) => cell(tool, at)))),
  );
  // A tool's name is a plain word, so it is safe to paste into a shell; any other is left out.
  const moved = tools.filter((tool) => edges[tool.at] !== tool.threshold && /^\w+$/.test(tool.name));
  const flags = moved.map((tool) => `--threshold ${tool.name}=${edges[tool.at]}`).join(" ");
  byId("command").hidden = !moved.length;
  byId("command").querySelector("code").textContent = `toolformer refilter RUN ${flags} --out NEW_RUN`;
}

function exampleItem(example) {
  const tool = toolNamed.get(example.tool);
  const passes = example.gain >= edges[tool.at];
  const change = passes === example.gain >= tool.threshold ? "" : ` · ${passes ? "passes" : "fails"} at the slider`;
  const outcome = element("b", {}, example.dropped ? `near miss: ${example.dropped}` : "kept");
  const figures = ["no call", "empty result", "with result", "gain"].map((label, i) =>
    element("div", {}, element("dt", {}, label), element("dd", {}, [...example.losses, example.gain][i].toFixed(2))),
  );
  const text = element("p", { dir: "auto" }, `${example.before} `, element("mark", {}, example.call), example.after);
  return element(
    "li",
    { className: example.dropped ? "missed" : "" },
    element("div", {}, text, element("small", {}, outcome, `${change} · ${example.id}`)),
    element("dl", {}, ...figures),
  );
}

function drawExamples() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const [tool, status] = [byId("tool").value, byId("status").value];
  const order = {
    random: (example) => example.rank,
    highest: (example) => -example.gain,
    nearest: (example) => Math.abs(example.gain - edges[toolNamed.get(example.tool).at]),
  }[byId("order").value];
  const matches = examples
    .filter((example) => (!tool || example.tool === tool) && (!status || (status === "kept") === !example.dropped))
    .filter((example) => words.every((word) => example.searched.includes(word)))
    .sort((a, b) => order(a) - order(b));
  byId("examples").replaceChildren(...matches.slice(0, shown).map(exampleItem));
  byId("matches").textContent = `${number(matches.length)} of ${number(examples.length)}`;
  byId("more").hidden = matches.length <= shown;
}

// Each sample comes in random order; taking turns between them mixes tools and outcomes.
const taken = new Map();
for (const example of examples) {
  const sample = `${example.tool} ${!example.dropped}`;
  example.rank = (taken.get(sample) ?? 0) + 1;
  taken.set(sample, example.rank);
  example.call = `[${example.tool}(${example.input}) -> ${example.result}]`;
  example.searched = `${example.id} ${example.before} ${example.call}${example.after}`.toLowerCase();
}
tools.forEach((tool, i) => {
  setUpTool(tool, byId(`tool-${i}`));
  byId("tool").append(element("option", { value: tool.name }, tool.name));
});
for (const id of ["search", "tool", "status", "order"]) {
  byId(id).addEventListener("input", () => {
    shown = PAGE;
    drawExamples();
  });
}
byId("more").addEventListener("click", () => {
  shown += PAGE;
  drawExamples();
});
drawCounts();
drawExamples();
