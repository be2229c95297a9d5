"use strict";
// What the other scripts share. They know no kind of answer: they draw whichever of options, marks, a number line and
// curves an item has. Everything from a run enters the page as a text node or an attribute, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const PROTOCOLS = ["official", "careful"];
const SVG_TAGS = new Set(["svg", "rect", "circle", "line", "path", "polyline", "text"]);

// Children may be nested in arrays, and those that are empty, false or missing are passed over.
function make(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const percent = fraction => `${100 * fraction}%`;
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const thousands = count => count.toLocaleString("en");
const counted = (count, noun) => `${thousands(count)} ${noun}${count === 1 ? "" : "s"}`;

// What there is to draw under this field: each value with its run's place, label and colour.
// An answer has a reading for each of its replies.
function drawn(item, runs, field) {
  return item.answers.flatMap((answer, place) => {
    const readings = (answer?.readings ?? []).filter(reading => field in reading);
    return readings.map(reading => ({ ...runs[place], place, value: reading[field] }));
  });
}

// The careful protocol's lines are solid. Each run's is thinner than those under it, so none can hide another.
function solid(place, runs) {
  const step = Math.min(2.5, 4.5 / (runs.length - 1));
  return { style: `--width: ${2 + step * (runs.length - 1 - place)}` };
}

// The official rule's lines are dotted, with each run's dots between the others'.
function dots(place, runs) {
  const pattern = { "stroke-dasharray": `0 ${6 * runs.length}`, "stroke-dashoffset": 6 * place };
  return { ...pattern, "stroke-linecap": "round", style: "--width: 4" };
}
