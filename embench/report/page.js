"use strict";
// Everything from a run enters the page as a text node or an attribute, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const PAGE = 40, STRIP_FRAMES = 16;
const SVG = new Set(["svg", "rect", "circle", "line", "polyline", "text"]);

function make(tag, attributes, ...children) {
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(3).filter(child => child));
  return node;
}

const colour = at => `run${at % 6}`;
const short = value => String(Number(value.toPrecision(6)));
const percent = value => `${100 * value}%`;
const jpeg = key => `data:image/jpeg;base64,${data.pictures[key]}`;
// Calls draw(answer, class) for each run whose reply could be read.
const drawn = (item, draw) => item.answers.map((each, at) => each && each.answer && draw(each.answer, colour(at)));

function clock(seconds) {
  const [h, m, s] = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(Math.floor);
  return `${h}:${String(m).padStart(2, "0")}` + (s ? `:${String(s).padStart(2, "0")}` : "");
}

function geometry([x1, y1, x2, y2], run) {
  if (x2 === undefined) return make("circle", { cx: percent(x1), cy: percent(y1), r: 6, class: `spot ${run}` });
  const box = { x: percent(x1), y: percent(y1), width: percent(x2 - x1), height: percent(y2 - y1) };
  return [make("rect", { ...box, class: "halo" }), make("rect", { ...box, class: `mark ${run}` })];
}

function picture(item, media) {
  const masked = (item.kind === "point" || item.kind === "box") && item.truth;
  if (!media && !masked) return null;
  const layers = [media && make("img", { src: jpeg(media.key), alt: "What the model was shown" })];
  if (masked) {
    layers.push(make("img", { src: `data:image/png;base64,${item.truth}`, alt: "The mask", class: media ? "over" : "alone" }));
    layers.push(make("svg", { class: "over" }, drawn(item, geometry)));
  }
  const caption = masked ? "The mask is outlined in green." : media.as === "grid" ? `${media.frames} frames, as one grid` : "";
  return make("figure", {}, make("div", { class: "picture" }, layers), make("figcaption", {}, caption));
}

function strip(media) {
  const some = media.frames > STRIP_FRAMES ? `${STRIP_FRAMES} of the ` : "";
  return make("figure", { class: "wide" },
    make("div", { class: "strip" }, make("img", { src: jpeg(media.key), alt: "The frames that the model was shown" })),
    make("figcaption", {}, `${some}${media.frames} frames shown, to ${media.end.toFixed(1)} s`));
}

function readingChart(item) {
  const values = drawn(item, answer => answer).filter(answer => answer).map(answer => answer.value);
  const distance = each => Math.abs(each.low - (values[0] ?? each.low));
  const truth = item.truth.reduce((best, each) => distance(each) < distance(best) ? each : best);
  const low = Math.min(truth.low, ...values), high = Math.max(truth.high, ...values), margin = (high - low || 1) * 0.2;
  const x = value => 400 * (value - low + margin) / (high - low + 2 * margin);
  const label = each => [each.low, each.high].map(each.clock ? clock : short).join(" to ") + " " + (each.units[0] ?? "");
  const anchor = value => x(value) < 100 ? "start" : x(value) > 300 ? "end" : "middle";
  return make("figure", {}, make("svg", { viewBox: "0 0 400 44", class: "chart" },
    make("line", { x1: 0, x2: 400, y1: 30, y2: 30, class: "axis" }),
    make("rect", { x: x(truth.low) - 1, width: x(truth.high) - x(truth.low) + 2, y: 20, height: 20, class: "band" }),
    drawn(item, (answer, run) => [
      make("circle", { cx: x(answer.value), cy: 30, r: 6, class: `spot ${run}` }),
      values.length === 1 && make("text", { x: x(answer.value), y: 13, "text-anchor": anchor(answer.value) }, answer.text),
    ])), make("figcaption", {}, `Accepted, in green: ${item.truth.map(label).join(", or ")}`));
}

function curveChart(item) {
  const { curve, anchors } = item.truth, end = Math.max(curve.at(-1)[0], anchors.at(-1)?.[0] ?? 0) || 1;
  const values = [curve, anchors, ...drawn(item, answer => answer).filter(each => each)].flat().map(point => point[1]);
  const low = Math.max(-100, Math.min(0, ...values)), high = Math.min(200, Math.max(100, ...values));
  const x = time => 36 + 354 * time / end, y = value => 178 - 168 * (Math.min(high, Math.max(low, value)) - low) / (high - low);
  const line = (points, run) => make("polyline", { points: points.map(([t, v]) => `${x(t)},${y(v)}`).join(" "), class: `mark ${run}` });
  const held = points => [[Math.min(0, points[0][0]), points[0][1]], ...points, [Math.max(end, points.at(-1)[0]), points.at(-1)[1]]];
  return make("figure", {}, make("svg", { viewBox: "0 0 400 200", class: "chart" },
    [0, 50, 100].map(value => [
      make("line", { x1: 36, x2: 390, y1: y(value), y2: y(value), class: "axis" }),
      make("text", { x: 31, y: y(value) + 4, "text-anchor": "end" }, `${value}%`),
    ]),
    make("text", { x: 36, y: 196 }, "0 s"), make("text", { x: 390, y: 196, "text-anchor": "end" }, `${short(end)} s`),
    line([...curve, ...anchors].sort((a, b) => a[0] - b[0]), "truth"),
    anchors.map(([t, v]) => make("circle", { cx: x(t), cy: y(v), r: 4.5, class: "spot truth" })),
    drawn(item, (points, run) => line(held(points), run))),
  make("figcaption", {}, "The true progress and its anchors are green."));
}

function answerText(item, { answer, options }) {
  if (answer === null || answer.length === 0) return "";
  if (item.kind === "choice") return `${answer}. ${(options ?? item.options)[answer]}`;
  if (item.kind === "reading") return answer.text;
  return item.kind === "progress" ? `${answer.length} key points` : `(${answer.map(value => value.toFixed(3)).join(", ")})`;
}

function answerCard(item, each, at, names) {
  const title = names.length > 1 && make("div", { class: "note" }, names[at]);
  if (!each) return make("div", { class: `answer ${colour(at)}` }, title, "Not in this run");
  const values = protocol => `${protocol}: ` + Object.entries(each[protocol]).map(([name, value]) => `${name} ${value ?? "n/a"}`).join(", ");
  return make("div", { class: `answer ${colour(at)}` }, title,
    make("span", { class: `tag ${each.outcome}` }, each.outcome),
    each.disagree && make("span", { class: "tag" }, "protocols disagree"),
    each.judged && make("span", { class: "tag" }, "read by the judge"),
    make("b", {}, answerText(item, each)),
    each.error ? make("p", { class: "warning" }, each.error)
      : ["official", "careful"].map(protocol => make("div", { class: "note" }, values(protocol))),
    !each.error && make("pre", { class: "reply" }, each.reply || "(empty reply)"),
    each.prompt && make("details", {}, make("summary", {}, "Prompt"), make("pre", {}, each.prompt)));
}

function card(item, names) {
  const media = item.media.filter(each => data.pictures[each.key]);
  const isStrip = each => each.frames > 1 && each.as !== "grid";
  const left = [picture(item, media.findLast(each => !isStrip(each))), item.truth && item.kind === "progress" && curveChart(item)];
  const options = Object.entries(item.options ?? {}).map(([letter, text]) =>
    make("li", { class: letter === item.truth ? "true" : "" }, `${letter}. ${text}${letter === item.truth ? " ✓" : ""}`));
  const hasLeft = left.some(each => each);
  return make("article", { class: hasLeft ? "item" : "item bare" }, media.filter(isStrip).map(strip), hasLeft && make("div", {}, left),
    make("div", {}, make("div", { class: "id" }, item.id), make("p", { class: "question" }, item.question),
      options.length > 0 && make("ul", { class: "options" }, options),
      item.truth && item.kind === "reading" && readingChart(item),
      make("div", { class: "answers" }, item.answers.map((each, at) => answerCard(item, each, at, names)))));
}

function wire(section, { items, runs }) {
  const field = name => section.querySelector(`[name="${name}"]`);
  const list = section.querySelector(".items"), more = section.querySelector(".more");
  let matching = [];
  for (const task of new Set(items.map(item => item.task))) field("task").append(make("option", { value: task }, task));

  function matches(item, task, outcome, disagree, words) {
    const answers = item.answers.filter(each => each), outcomes = new Set(answers.map(each => each.outcome));
    if (task && item.task !== task) return false;
    if (outcome && !(outcome === "differ" ? outcomes.size > 1 : outcomes.has(outcome))) return false;
    if (disagree && !answers.some(each => each.disagree)) return false;
    item.text ??= [item.id, item.question, ...Object.values(item.options ?? {}), ...answers.map(each => each.reply + each.error)]
      .join("\n").toLowerCase();
    return item.text.includes(words);
  }
  function extend() {
    list.append(...matching.slice(list.children.length, list.children.length + PAGE).map(item => card(item, runs)));
    more.hidden = list.children.length >= matching.length;
  }
  function filter() {
    const chosen = [field("task").value, field("outcome").value, field("disagree").checked, field("search").value.trim().toLowerCase()];
    matching = items.filter(item => matches(item, ...chosen));
    section.querySelector("output").textContent = `${matching.length.toLocaleString("en")} of ${items.length.toLocaleString("en")} items`;
    list.replaceChildren();
    extend();
  }
  section.querySelector(".filters").addEventListener("input", filter);
  section.querySelectorAll("select").forEach(select => select.addEventListener("change", filter));
  more.addEventListener("click", extend);
  filter();
}

const sections = [...document.querySelectorAll(".benchmark")], tabs = [...document.querySelectorAll("nav button")];
function showTab(chosen) {
  sections.forEach((section, at) => { section.hidden = at !== chosen; });
  tabs.forEach((tab, at) => tab.setAttribute("aria-current", at === chosen));
}
sections.forEach((section, at) => wire(section, data.sections[at]));
tabs.forEach((tab, at) => tab.addEventListener("click", () => showTab(at)));
showTab(0);
