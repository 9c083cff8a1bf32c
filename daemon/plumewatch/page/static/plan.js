// The plan of an area, drawn in pixels so that its text is readable at any size.

const LINE_PX = 14;
const MARK_PX = 9; // half the size of a source or a detector
const ruler = document.createElement("canvas").getContext("2d");

function planCard(title) {
  const [wind, canvas, note] = [html("div.wind"), html("div.plan"), html("div.note")];
  const heading = html("span", title);
  const legend = key([["source", "Source, filled by chance"], ["detector", "Detector"], ["glow", "Gas above background"]]);
  let shown = null;
  let brokenDrawing = null;

  function draw() {
    if (!shown || !canvas.clientWidth) return;
    const [view, situation] = shown;
    const onerror = () => {
      brokenDrawing = view.name;
      draw();
    };
    const broken = brokenDrawing === view.name;
    const picture = view.drawing && !broken && { href: feed.drawing(view.name), onerror };
    fill(canvas, planOf(view, situation, canvas.clientWidth, picture));
    fill(wind, view.wind_tags.length ? windDial(situation.wind) : "No anemometer");
    const frame = situation.time ? `Frame of ${briefStamp(situation.time)}` : "No readings yet";
    fill(note, broken && html("b", "The drawing cannot be shown. "), frame);
  }

  return {
    root: card("plan-card", heading, wind, canvas, html("div.underneath", legend, note)),
    heading,
    show(...facts) {
      shown = facts;
      draw();
    },
    close: onResize(canvas, draw),
  };
}

function windDial(wind) {
  const blowing = wind?.speed >= CALM_M_S;
  const arrow = { d: "M0 9 5-7 0-4-5-7z", transform: `rotate(${Math.round(wind?.from)})` };
  const dial = [svg("circle", { r: 12 }), blowing && svg("path", arrow)];
  return [svg("svg", { viewBox: "-13 -13 26 26", "aria-hidden": true }, dial), windWords(wind)];
}

/** Fits everything into the width, north up and to one scale. */
function projectionOf(view, width) {
  const points = [...view.detectors, ...view.sources].map((each) => each.at).concat(view.drawing ?? []);
  const [[west, east], [south, north]] = [0, 1].map((axis) => {
    const values = points.map((point) => point[axis]);
    return [Math.min(...values), Math.max(...values)];
  });
  const [across, above] = [width < 500 ? 30 : 56, 50];
  const tallest = Math.min(Math.max(width * 0.5, 380), 520);
  const scale = Math.min(
    (width - 2 * across) / Math.max(east - west, 1),
    (tallest - 2 * above) / Math.max(north - south, 1),
  );
  const height = Math.round(Math.max((north - south) * scale + 2 * above, 240));
  const place = ([x, y]) => [
    Math.round(width / 2 + (x - (west + east) / 2) * scale),
    Math.round(height / 2 - 4 - (y - (south + north) / 2) * scale),
  ];
  return { width, height, scale, place };
}

function planOf(view, situation, width, picture) {
  const projection = projectionOf(view, width);
  const { height, place } = projection;
  const sources = situation.sources.map((source) => sourceMark(source, place(source.at)));
  const detectors = situation.detectors.map((each) => detectorMark(each, place(each.at), width));
  const marks = [...detectors, ...sources].sort((a, b) => a.weight - b.weight);
  const glows = situation.detectors.filter((each) => each.glow > 0.2);
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Plan of ${view.name}` },
    svg("g", picture && drawingOf(view.drawing.map(place), picture)),
    svg("g.breeze", situation.wind?.speed >= CALM_M_S && breezeOf(situation.wind, projection)),
    svg("g", glows.map((each) => glowOf(each, place(each.at), situation.leak, width))),
    scaleBar(projection, view.in_feet),
    svg("g", marks.map((mark) => mark.shape)),
    svg("g", labelsOf(marks.toReversed(), projection)),
  );
}

function drawingOf([[left, bottom], [right, top]], picture) {
  const box = { x: left, y: top, width: right - left, height: bottom - top };
  return svg("image", { ...box, preserveAspectRatio: "none", ...picture });
}

function breezeOf(wind, { width, height }) {
  const [columns, rows] = [Math.round(width / 85), Math.round(height / 85)];
  return Array.from({ length: columns * rows }, (_, n) => {
    const x = (((n % columns) + 0.5) * width) / columns;
    const y = ((Math.floor(n / columns) + 0.5) * (height - 20)) / rows;
    const transform = `translate(${x} ${y}) rotate(${Math.round(wind.from)})`;
    return svg("path", { d: "M0-11V11m-4-6 4 6 4-6", transform });
  });
}

function glowOf(detector, [cx, cy], leak, width) {
  const r = Math.round(MARK_PX + detector.glow * Math.min(width / 22, 30));
  return svg(`circle.glow.${detector.alarm || leak ? toneOf(detector.alarm ?? leak) : ""}`, { cx, cy, r });
}

function scaleBar({ width, height, scale }, inFeet) {
  const unit = scale * (inFeet ? 0.3048 : 1);
  const power = 10 ** Math.floor(Math.log10(100 / unit));
  const length = power * [5, 2, 1].find((step) => step * power * unit <= 100);
  const end = 10 + Math.round(length * unit);
  return svg(
    "g.scale",
    svg("path", { d: `M10 ${height - 14}v4H${end}v-4M${width - 12} ${height - 8}v-13m-3 4 3-4 3 4` }),
    svg("text", { x: end + 6, y: height - 8 }, `${number(length)} ${inFeet ? "ft" : "m"}`),
    svg("text", { x: width - 29, y: height - 8 }, "N"),
  );
}

function sourceMark(source, [x, y]) {
  const level = Math.round(2 * MARK_PX * Math.min(source.chance, 1));
  const square = { x: -MARK_PX, y: -MARK_PX, width: 2 * MARK_PX, height: 2 * MARK_PX };
  const chance = source.chance >= 0.05 && percent(source.chance);
  const remark = source.named ? `LEAK ${chance || ""}` : chance;
  const shape = svg(
    `g.source.${source.tone}.${source.named ? "named" : ""}`,
    { transform: `translate(${x} ${y})` },
    svg("title", `${source.name}: ${percent(source.chance)}`),
    source.named && svg("circle.ring", { r: 19 }),
    svg("rect.body", square),
    svg("rect.level", { ...square, y: MARK_PX - level, height: level }),
  );
  const weight = (source.tone ? 4 : 1) + source.chance;
  const radius = source.named ? 20 : MARK_PX;
  return { x, y, radius, shape, weight, kind: "source", lines: [source.name, remark] };
}

function detectorMark(detector, [x, y], width) {
  const shape = svg(
    `g.detector.${detector.tone}.${detector.out ? "out" : ""}`,
    { transform: `translate(${x} ${y})` },
    svg("title", `${detector.tag}: ${detector.reading} ${detector.remark}`),
    detector.alarm && svg("circle.ring", { r: 11 }),
    svg("circle.body", { r: 6.5 }),
    detector.out && svg("path", { d: "M-7-7 7 7M-7 7 7-7" }),
  );
  const telling = detector.tone || detector.glow > 0.2 || width >= 500;
  const reading = !detector.out && telling && detector.reading;
  const lines = [shortTag(detector.tag), [reading, detector.remark.toUpperCase()].filter(Boolean).join(" ")];
  const weight = (detector.tone ? 2 : 0) + detector.glow;
  return { x, y, radius: MARK_PX, shape, weight, kind: "detector", lines };
}

/** A long tag is mostly a path that its neighbours share. */
const shortTag = (tag) => (tag.length > 16 ? `…${tag.slice(-14)}` : tag);

/** The weightiest choose first. A label with no room is left out, unless it tells of trouble. */
function labelsOf(marks, { width, height }) {
  const taken = marks.map(({ x, y, radius: r }) => [x - r, y - r, x + r, y + r]);
  const shared = (a, b) =>
    Math.max(Math.min(a[2], b[2]) - Math.max(a[0], b[0]), 0) *
    Math.max(Math.min(a[3], b[3]) - Math.max(a[1], b[1]), 0);
  const clash = (box) =>
    taken.reduce((sum, other) => sum + shared(box, other), 0) +
    4 * (shared(box, box) - shared(box, [2, 2, width - 2, height - 20]));

  return marks.slice(0, 150).map((mark) => {
    const lines = mark.lines.filter(Boolean).map((text) => (text.length > 28 ? `${text.slice(0, 27)}…` : text));
    const alarming = mark.weight >= 2;
    ruler.font = `${alarming || mark.kind === "source" ? "600 " : ""}${FONT}`;
    const wide = Math.ceil(largest(lines.map((text) => ruler.measureText(text).width)) / 8) * 8;
    const options = boxesAround(mark, wide, lines.length * LINE_PX).map((box) => [clash(box), box]);
    const [cost, box] = options.reduce((best, option) => (option[0] < best[0] ? option : best));
    if (cost > 40 && !alarming) return null;
    taken.push(box);
    const x = (box[0] + box[2]) / 2;
    const rows = lines.map((text, n) => svg("tspan", { x, y: box[1] + 11 + n * LINE_PX }, text));
    return svg(`text.label.of-${mark.kind}.${alarming ? "alarming" : ""}`, rows);
  });
}

function boxesAround({ x, y, radius }, wide, tall) {
  const gap = radius + 2;
  const [centre, right, left] = [x - Math.round(wide / 2), x + gap, x - gap - wide];
  const [middle, below, above] = [y - Math.round(tall / 2), y + gap, y - gap - tall];
  const corners = [
    [centre, below], [centre, above], [right, middle], [left, middle],
    [x - gap, below], [x + gap - wide, below], [x - gap, above], [x + gap - wide, above],
    [right, below - 6], [left, below - 6], [right, above + 6], [left, above + 6],
  ];
  return corners.map(([x, y]) => [x, y, x + wide, y + tall]);
}
