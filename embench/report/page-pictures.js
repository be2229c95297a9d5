// Pictures with their marks, strips of frames, and the dialog that enlarges either.
// The pixels between two frames of a stored strip.
const STRIP_GAP = 2;
const POINT_KEY = "A ring is the careful reading, and a cross the official rule's.";
const BOX_KEY = "A solid box is the careful reading, and a dotted one the official rule's.";
const jpeg = key => `data:image/jpeg;base64,${data.pictures[key].jpeg}`;
const seconds = time => `${time} s`;
const isOff = mark => mark.some(value => value < 0 || value > 1);
const onPicture = mark => mark.map(value => clamp(value, 0, 1));
const dialog = document.querySelector("dialog");

// The open dialog has an entry of its own in the history, so that Back closes it and does no more.
function enlarge(...content) {
  dialog.querySelector(".enlarged").replaceChildren(...content);
  if (dialog.open) return;
  dialog.showModal();
  history.pushState({ isEnlarged: true }, "");
}

addEventListener("popstate", () => dialog.close());

dialog.addEventListener("close", () => {
  if (history.state?.isEnlarged) history.back();
});

dialog.addEventListener("keydown", event => {
  const [previous, next] = dialog.querySelectorAll(".steps button");
  if (!event.altKey && !event.metaKey) ({ ArrowLeft: previous, ArrowRight: next })[event.key]?.click();
});

dialog.addEventListener("click", event => {
  if (event.target === dialog) dialog.close();
});

// A small drawing whose origin is at a point of the picture, so that it keeps its size when the picture grows.
function at(point, ...shapes) {
  const [x, y] = onPicture(point);
  return make("svg", { x: percent(x), y: percent(y), overflow: "visible" }, shapes);
}

// Each run's point is a ring around those of the runs before it, so points that coincide all show.
// One that lies off the picture is an arrow at the edge, and points to where it is.
function pointShape([x, y], { place, colour }, isOfficial) {
  if (isOff([x, y])) {
    const degrees = Math.atan2(y - clamp(y, 0, 1), x - clamp(x, 0, 1)) * 180 / Math.PI;
    const transform = `rotate(${degrees}) translate(${-14 * place - (isOfficial ? 7 : 0)})`;
    return ["path", { d: "M-14,-9 L-2,0 L-14,9", transform, class: `off ${colour}` }];
  }
  const reach = 5 + 4.5 * place;
  if (isOfficial) return ["path", { d: `M${-reach - 4},0 H${reach + 4} M0,${-reach - 4} V${reach + 4}`, class: colour }];
  return ["circle", { r: reach, class: `point ${colour}` }];
}

// A mark's white outline, and the mark itself.
function markLayers(mark, run, runs, isOfficial) {
  let tag, attributes;
  if (mark.length === 2) {
    [tag, attributes] = pointShape(mark, run, isOfficial);
  } else {
    const [x1, y1, x2, y2] = onPicture(mark);
    const corner = { x: percent(Math.min(x1, x2)), y: percent(Math.min(y1, y2)) };
    const size = { width: percent(Math.abs(x2 - x1) || 0.002), height: percent(Math.abs(y2 - y1) || 0.002) };
    tag = "rect";
    attributes = { ...corner, ...size, ...(isOfficial ? dots : solid)(run.place, runs), class: run.colour };
  }
  const halo = make(tag, { ...attributes, class: "halo" });
  const shape = make(tag, { ...attributes, class: `mark ${attributes.class} ${isOfficial ? "official" : ""}` });
  return [halo, shape].map(each => (mark.length === 2 ? at(mark, each) : each));
}

// The layer of all the item's marks, and what its caption must say of them.
function marksOf(item, runs) {
  const halos = [];
  const shapes = [];
  const remarks = new Set();
  const counts = new Map();
  for (const field of ["marks", "officialMarks"]) {
    const isOfficial = field === "officialMarks";
    for (const run of drawn(item, runs, field)) {
      for (const mark of run.value) {
        const key = `${field} ${run.place} ${mark}`;
        counts.set(key, (counts.get(key) ?? 0) + 1);
        const whose = `${runs.length > 1 ? `${run.label}: ` : ""}${isOfficial ? "as the official rule read it, " : ""}(${mark.join(", ")})`;
        if (counts.get(key) === 2) remarks.add(`${whose} is given more than once.`);
        if (counts.get(key) > 1) continue;
        if (isOff(mark)) remarks.add(`${whose} lies off the picture.`);
        if (isOfficial) remarks.add(mark.length === 2 ? POINT_KEY : BOX_KEY);
        const [halo, shape] = markLayers(mark, run, runs, isOfficial);
        halos.push(halo);
        shapes.push(shape);
      }
    }
  }
  return { layer: shapes.length > 0 && make("svg", { class: "over" }, halos, shapes), remarks: [...remarks] };
}

function figure(layers, captions, [width, height]) {
  const caption = make("figcaption", {}, captions.filter(Boolean).map(text => make("div", {}, text)));
  const button = make("button", { class: "picture", "aria-label": "Enlarge the picture" }, layers);
  button.addEventListener("click", () => {
    const large = make("div", { class: "picture", style: `--aspect: ${width / height}` }, [...button.cloneNode(true).children]);
    enlarge(large, caption.cloneNode(true));
  });
  return make("figure", {}, button, caption);
}

// Whose frames these are, and in what order.
function clipCaption(media, runs) {
  const whose = media.runs.length < runs.length ? ` to ${media.runs.map(place => runs[place].label).join(", ")}` : "";
  const frames = counted(media.times.length, "frame");
  if (media.imported) return `${frames} of the clip; the result file does not say how it was shown${whose}`;
  return `${frames} shown${whose}${media.order ? `, ${media.order}` : ""}`;
}

// The pictures in order. The overlay and the marks go on the last one, or stand alone if there is none.
function pictures(item, media, runs) {
  const plain = media.filter(each => each.times.length === 0);
  const figures = media.map(each => {
    let caption = plain.length > 1 && `Picture ${plain.indexOf(each) + 1}`;
    if (each.times.length > 0) caption = `${clipCaption(each, runs)}, at ${seconds(each.times.join(", "))}`;
    const [width, height] = data.pictures[each.key].size;
    const image = make("img", { src: jpeg(each.key), width, height, alt: "What the model was shown" });
    return { layers: [image], captions: [caption], size: [width, height] };
  });
  const marks = marksOf(item, runs);
  if (item.overlay) {
    const style = figures.length > 0 ? "over" : "alone";
    if (figures.length === 0) figures.push({ layers: [], captions: [], size: [1, 1] });
    figures.at(-1).layers.push(make("img", { src: `data:image/png;base64,${item.overlay}`, alt: "The mask", class: style }));
    figures.at(-1).captions.push("The mask is outlined in green.");
  }
  figures.at(-1)?.layers.push(marks.layer);
  figures.at(-1)?.captions.push(...marks.remarks);
  return figures.map(each => figure(each.layers, each.captions, each.size));
}

// A strip is one JPEG with the frames in a row. Each cell shows its part of the background that it inherits.
function strip(media, runs) {
  const picture = data.pictures[media.key];
  const count = picture.cells ?? media.olderCells;
  const [width, height] = picture.size;
  const cellWidth = (width + STRIP_GAP) / count - STRIP_GAP;
  const style = `background-image: url(${jpeg(media.key)}); --widths: ${width / cellWidth}; --aspect: ${cellWidth / height}`;
  const time = cell => seconds(media.times[Math.floor(cell * (media.times.length - 1) / (count - 1))]);
  const part = cell => `background-position-x: ${percent(cell / (count - 1))}`;

  function showFrame(cell, focusOn) {
    const steps = [["Previous", cell + count - 1], ["Next", cell + 1]].map(([name, target]) => {
      const button = make("button", {}, name);
      button.addEventListener("click", () => showFrame(target % count, name));
      return button;
    });
    const large = make("div", { class: "frames", style }, make("span", { class: "frame", style: part(cell) }));
    enlarge(large, make("p", { class: "steps" }, steps[0], `Frame ${cell + 1} of ${count}, at ${time(cell)}`, steps[1]));
    steps.find(button => button.textContent === focusOn).focus();
  }

  // Only the first frame is a stop for the Tab key. The dialog leads to the others.
  const cells = Array.from({ length: count }, (_, cell) => {
    const attributes = { class: "frame", style: part(cell), tabindex: cell ? -1 : 0, "aria-label": `Enlarge the frame at ${time(cell)}` };
    const button = make("button", attributes, make("time", {}, time(cell)));
    button.addEventListener("click", () => showFrame(cell, "Next"));
    return button;
  });
  const some = count < media.times.length ? `${count} of the ` : "";
  return make("figure", { class: "wide" },
    make("div", { class: `frames strip ${count > 20 ? "long" : ""}`, style }, cells),
    make("figcaption", {}, some + clipCaption(media, runs)));
}
