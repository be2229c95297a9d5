// A number on its line, and curves over the true one.

function numberLine(item, runs) {
  const readings = drawn(item, runs, "value");
  const values = [...item.accepted, ...readings.map(reading => reading.value)];
  const low = Math.min(...values);
  const high = Math.max(...values);
  const margin = (high - low || 1) * 0.2;
  const x = value => 400 * (value - low + margin) / (high - low + 2 * margin) || 0;
  // Each run has a row, so that equal values do not hide each other.
  const y = place => 10 + 14 * place;
  const height = y(runs.length - 1) + 10;

  const [left, right] = item.accepted.map(x);
  const chart = make("svg", { viewBox: `0 0 400 ${height}`, class: "chart" },
    runs.map((_, place) => make("line", { x1: 0, x2: 400, y1: y(place), y2: y(place), class: "axis" })),
    make("rect", { x: left - 1, width: right - left + 2, y: 0, height, class: "band" }),
    readings.map(each => make("circle", { cx: x(each.value), cy: y(each.place), r: 6, class: `spot ${each.colour}` })));
  return make("figure", {}, chart, make("figcaption", {}, `Right answer, in green: ${item.truth}`));
}

function curves(item, runs) {
  const anchors = item.anchors ?? [];
  const truth = [...item.trueCurve, ...anchors].sort((a, b) => a[0] - b[0]);
  const careful = drawn(item, runs, "curve");
  const official = drawn(item, runs, "officialCurve");
  const end = truth.at(-1)[0] || 1;
  const values = [...truth, ...[...careful, ...official].flatMap(each => each.value)].map(([, value]) => value);
  const low = clamp(Math.min(...values), -100, 0);
  const high = clamp(Math.max(...values), 100, 200);
  const x = time => 40 + 350 * time / end;
  const y = value => 178 - 168 * (clamp(value, low, high) - low) / (high - low);

  function line(points, attributes) {
    const corners = points.map(([time, value]) => `${clamp(x(time), -1e6, 1e6)},${y(value)}`);
    return make("polyline", { points: corners.join(" "), ...attributes });
  }

  // A curve is scored as if it stayed level before its first point and after its last.
  function extended(points) {
    const [firstTime, firstValue] = points[0];
    const [lastTime, lastValue] = points.at(-1);
    return [[Math.min(0, firstTime), firstValue], ...points, [Math.max(end, lastTime), lastValue]];
  }

  const chart = make("svg", { viewBox: "0 0 400 200", class: "chart" },
    [0, 50, 100].map(value => [
      make("line", { x1: 40, x2: 390, y1: y(value), y2: y(value), class: "axis" }),
      make("text", { x: 35, y: y(value) + 4, "text-anchor": "end" }, `${value}%`),
    ]),
    make("text", { x: 40, y: 196 }, "0 s"),
    make("text", { x: 390, y: 196, "text-anchor": "end" }, `${end} s`),
    line(truth, { class: "mark truth" }),
    anchors.map(([time, value]) => make("circle", { cx: x(time), cy: y(value), r: 4.5, class: "spot truth" })),
    careful.map(each => line(extended(each.value), { class: `mark careful ${each.colour}`, ...dashes(each.place, runs) })),
    official.map(each => line(extended(each.value), { class: `mark official ${each.colour}`, ...dots(each.place, runs) })));
  const stretched = official.length > 0 && " The dotted curve is the one that the official rule scored.";
  return make("figure", {}, chart, make("figcaption", {}, "The true progress and its anchors are green.", stretched));
}
