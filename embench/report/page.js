"use strict";
// Draws the items. It knows no kind of answer: it draws whichever of options, marks, a number line and curves an item has.
// Everything from a run enters the page as a text node or an attribute, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const PAGE_SIZE = 40;
const STRIP_FRAMES = 16;
const SVG_TAGS = new Set(["svg", "rect", "circle", "line", "polyline", "text"]);

// Children may be nested in arrays, and those that are empty, false or missing are passed over.
function make(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const colour = run => `run${run % 6}`;
const percent = fraction => `${100 * fraction}%`;
const jpeg = key => `data:image/jpeg;base64,${data.pictures[key]}`;
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

// The answers that have this field, each with its run's colour.
function answersWith(item, field) {
  const answers = item.answers.map((answer, run) => ({ ...answer, colour: colour(run) }));
  return answers.filter(answer => field in answer);
}

function mark([x1, y1, x2, y2], runColour) {
  if (x2 === undefined) return make("circle", { cx: percent(x1), cy: percent(y1), r: 6, class: `spot ${runColour}` });
  const box = { x: percent(x1), y: percent(y1), width: percent(x2 - x1), height: percent(y2 - y1) };
  return [make("rect", { ...box, class: "halo" }), make("rect", { ...box, class: `mark ${runColour}` })];
}

function figure(layers, caption) {
  return make("figure", {}, make("div", { class: "picture" }, layers), make("figcaption", {}, caption));
}

// The pictures in order. The overlay and the marks go on the last one, or stand alone if there is none.
function pictures(item, media) {
  const layers = media.map(each => [make("img", { src: jpeg(each.key), alt: "What the model was shown" })]);
  const captions = media.map((each, at) => {
    if (each.as === "grid") return `${each.frames} frames, as one grid`;
    return media.length > 1 ? `Picture ${at + 1}` : "";
  });
  if (item.overlay) {
    if (layers.length === 0) layers.push([]);
    const style = media.length > 0 ? "over" : "alone";
    layers.at(-1).push(make("img", { src: `data:image/png;base64,${item.overlay}`, alt: "The mask", class: style }));
    captions[layers.length - 1] = "The mask is outlined in green.";
  }
  const marks = answersWith(item, "marks").map(answer => answer.marks.map(each => mark(each, answer.colour)));
  if (marks.length > 0 && layers.length > 0) layers.at(-1).push(make("svg", { class: "over" }, marks));
  return layers.map((each, at) => figure(each, captions[at]));
}

function strip(media) {
  const some = media.frames > STRIP_FRAMES ? `${STRIP_FRAMES} of the ` : "";
  return make("figure", { class: "wide" },
    make("div", { class: "strip" }, make("img", { src: jpeg(media.key), alt: "The frames that the model was shown" })),
    make("figcaption", {}, `${some}${media.frames} frames shown, to ${media.end.toFixed(1)} s`));
}

function numberLine(item) {
  const answers = answersWith(item, "value");
  const values = [...item.accepted, ...answers.map(answer => answer.value)];
  const low = Math.min(...values);
  const high = Math.max(...values);
  const margin = (high - low || 1) * 0.2;
  const x = value => 400 * (value - low + margin) / (high - low + 2 * margin);

  function label(answer) {
    const at = x(answer.value);
    let anchor = "middle";
    if (at < 100) anchor = "start";
    if (at > 300) anchor = "end";
    return make("text", { x: at, y: 13, "text-anchor": anchor }, answer.text);
  }

  const [left, right] = item.accepted.map(x);
  const chart = make("svg", { viewBox: "0 0 400 44", class: "chart" },
    make("line", { x1: 0, x2: 400, y1: 30, y2: 30, class: "axis" }),
    make("rect", { x: left - 1, width: right - left + 2, y: 20, height: 20, class: "band" }),
    answers.map(answer => make("circle", { cx: x(answer.value), cy: 30, r: 6, class: `spot ${answer.colour}` })),
    answers.length === 1 && label(answers[0]));
  return make("figure", {}, chart, make("figcaption", {}, `Accepted, in green: ${item.truth}`));
}

function curves(item) {
  const anchors = item.anchors ?? [];
  const truth = [...item.trueCurve, ...anchors].sort((a, b) => a[0] - b[0]);
  const answers = answersWith(item, "curve");
  const end = truth.at(-1)[0] || 1;
  const values = [...truth, ...answers.flatMap(answer => answer.curve)].map(([, value]) => value);
  const low = clamp(Math.min(...values), -100, 0);
  const high = clamp(Math.max(...values), 100, 200);
  const x = time => 36 + 354 * time / end;
  const y = value => 178 - 168 * (clamp(value, low, high) - low) / (high - low);

  function line(points, lineColour) {
    const corners = points.map(([time, value]) => `${x(time)},${y(value)}`);
    return make("polyline", { points: corners.join(" "), class: `mark ${lineColour}` });
  }

  // A curve is scored as if it stayed level before its first point and after its last.
  function extended(points) {
    const [firstTime, firstValue] = points[0];
    const [lastTime, lastValue] = points.at(-1);
    return [[Math.min(0, firstTime), firstValue], ...points, [Math.max(end, lastTime), lastValue]];
  }

  const chart = make("svg", { viewBox: "0 0 400 200", class: "chart" },
    [0, 50, 100].map(value => [
      make("line", { x1: 36, x2: 390, y1: y(value), y2: y(value), class: "axis" }),
      make("text", { x: 31, y: y(value) + 4, "text-anchor": "end" }, `${value}%`),
    ]),
    make("text", { x: 36, y: 196 }, "0 s"),
    make("text", { x: 390, y: 196, "text-anchor": "end" }, `${end} s`),
    line(truth, "truth"),
    anchors.map(([time, value]) => make("circle", { cx: x(time), cy: y(value), r: 4.5, class: "spot truth" })),
    answers.map(answer => line(extended(answer.curve), answer.colour)));
  return make("figure", {}, chart, make("figcaption", {}, "The true progress and its anchors are green."));
}

function optionList(item) {
  return make("ul", { class: "options" }, Object.entries(item.options).map(([letter, text]) => {
    if (letter === item.rightOption) return make("li", { class: "true" }, `${letter}. ${text} ✓`);
    return make("li", {}, `${letter}. ${text}`);
  }));
}

function replyBlock(reply, showStep) {
  return [
    showStep && make("div", { class: "note" }, reply.step),
    make("pre", { class: "reply" }, reply.text || "(empty reply)"),
    reply.reasoning && make("details", {}, make("summary", {}, "Reasoning (not graded)"), make("pre", {}, reply.reasoning)),
    reply.prompt && make("details", {}, make("summary", {}, "Prompt"), make("pre", {}, reply.prompt)),
  ];
}

function howItWasRead(answer) {
  const outcome = answer.text ? "Read because" : "No answer, because";
  return [
    answer.why && make("div", { class: "note" }, `${outcome} ${answer.why}`, answer.quote ? [": ", make("mark", {}, answer.quote)] : "."),
    answer.officialRead && make("div", { class: "note" }, `The official rule read: ${answer.officialRead}`),
  ];
}

function answerCard(answer, run, runNames) {
  const attributes = { class: `answer ${colour(run)}` };
  const title = runNames.length > 1 && make("div", { class: "note" }, runNames[run]);
  if (!answer) return make("div", attributes, title, "Not in this run");
  const values = ["official", "careful"].map(protocol => make("div", { class: "note" }, `${protocol}: ${answer[protocol]}`));
  return make("div", attributes, title,
    make("span", { class: `tag ${answer.outcome}` }, answer.outcome),
    answer.disagree && make("span", { class: "tag" }, "protocols disagree"),
    answer.judged && make("span", { class: "tag" }, "read by the judge"),
    make("b", {}, answer.text),
    answer.error ? make("p", { class: "warning" }, answer.error) : [howItWasRead(answer), values],
    answer.replies.map(reply => replyBlock(reply, answer.replies.length > 1)));
}

function card(item, runNames) {
  const media = item.media.filter(each => data.pictures[each.key]);
  const isStrip = each => each.frames > 1 && each.as !== "grid";
  const drawings = pictures(item, media.filter(each => !isStrip(each)));
  if (item.trueCurve) drawings.push(curves(item));
  return make("article", { class: drawings.length > 0 ? "item" : "item bare" },
    media.filter(isStrip).map(strip),
    drawings.length > 0 && make("div", {}, drawings),
    make("div", {},
      make("div", { class: "id" }, item.id),
      make("p", { class: "question" }, item.question),
      item.options && optionList(item),
      item.accepted ? numberLine(item) : item.truth && make("p", { class: "right-answer" }, `Right answer: ${item.truth}`),
      make("div", { class: "answers" }, item.answers.map((answer, run) => answerCard(answer, run, runNames)))));
}

function searchText(item) {
  const answers = item.answers.filter(Boolean);
  const replies = answers.flatMap(answer => [answer.error, ...answer.replies.map(reply => reply.text)]);
  return [item.id, item.question, ...Object.values(item.options ?? {}), ...replies].join("\n").toLowerCase();
}

function matches(item, filters) {
  const answers = item.answers.filter(Boolean);
  const outcomes = new Set(answers.map(answer => answer.outcome));
  if (filters.task && item.task !== filters.task) return false;
  if (filters.outcome === "differ") {
    if (outcomes.size < 2) return false;
  } else if (filters.outcome && !outcomes.has(filters.outcome)) {
    return false;
  }
  if (filters.disagree && !answers.some(answer => answer.disagree)) return false;
  item.searchText ??= searchText(item);
  return item.searchText.includes(filters.words);
}

function setUpSection(section, { items, runs }) {
  const field = name => section.querySelector(`[name="${name}"]`);
  const list = section.querySelector(".items");
  const more = section.querySelector(".more");
  let matching = [];

  function showMore() {
    const next = matching.slice(list.children.length, list.children.length + PAGE_SIZE);
    list.append(...next.map(item => card(item, runs)));
    more.hidden = list.children.length >= matching.length;
  }

  function applyFilters() {
    const filters = {
      task: field("task").value,
      outcome: field("outcome").value,
      disagree: field("disagree").checked,
      words: field("search").value.trim().toLowerCase(),
    };
    matching = items.filter(item => matches(item, filters));
    section.querySelector("output").textContent = `${matching.length.toLocaleString("en")} of ${items.length.toLocaleString("en")} items`;
    list.replaceChildren();
    showMore();
  }

  for (const task of new Set(items.map(item => item.task))) field("task").append(make("option", { value: task }, task));
  section.querySelector(".filters").addEventListener("input", applyFilters);
  section.querySelectorAll("select").forEach(select => select.addEventListener("change", applyFilters));
  more.addEventListener("click", showMore);
  applyFilters();
}

const sections = [...document.querySelectorAll(".benchmark")];
const tabs = [...document.querySelectorAll("nav button")];

function showTab(chosen) {
  sections.forEach((section, at) => { section.hidden = at !== chosen; });
  tabs.forEach((tab, at) => tab.setAttribute("aria-current", at === chosen));
}

// The tabs are set up first, so that a fault in drawing one benchmark's items cannot lock the reader out of the rest.
tabs.forEach((tab, at) => tab.addEventListener("click", () => showTab(at)));
showTab(0);
sections.forEach((section, at) => setUpSection(section, data.sections[at]));
