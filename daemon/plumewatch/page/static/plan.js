// The plan of an area, drawn in pixels so that its text is readable at any size.

const MARK_PX = 9; // half the size of a source or a detector
const TRAIL_SPREAD = 0.15; // half a trail's width over its length: a plume meanders

function planCard(title) {
  const [wind, marks, note, legend] = [
    html("div.wind"),
    html("div"),
    html("div.note"),
    html("div"),
  ];
  const heading = html("span", title);
  const picture = html("img", { alt: "", onload: draw, onerror: draw }); // kept, so that it loads once
  const canvas = html("div.plan", picture, marks);
  let shown = null;

  function draw() {
    if (!shown || !canvas.clientWidth) return;
    const [view, situation] = shown;
    const projection = projectionOf(view, canvas.clientWidth);
    const broken = view.drawing && placePicture(picture, view, projection);
    picture.hidden = !view.drawing || broken || !picture.complete;
    fill(marks, planOf(view, situation, projection));
    fill(wind, view.wind_tags.length ? windDial(situation.wind) : "No anemometer");
    fill(legend, planKey(situation.leak));
    const frame = situation.time ? `Frame of ${briefStamp(situation.time)}` : "No readings yet";
    const merged = situation.merged && " · a long recording keeps its peaks, not every frame";
    fill(note, broken && html("b", "The drawing cannot be shown. "), frame, merged);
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

/** Says whether it has failed to load. */
function placePicture(picture, view, { place }) {
  const address = feed.drawing(view.name);
  if (picture.getAttribute("src") !== address) picture.src = address;
  const [[left, bottom], [right, top]] = view.drawing.map(place);
  const box = { left, top, width: right - left, height: bottom - top };
  for (const [side, pixels] of Object.entries(box)) picture.style[side] = `${pixels}px`;
  return picture.complete && !picture.naturalWidth;
}

function planKey(leak) {
  return key([
    ["source", "Source"],
    ["detector", "Detector"],
    leak && [`detector.sighted.${toneOf(leak)}`, "Saw gas lately"],
    leak && [`trail.${toneOf(leak)}`, "Where it came from"],
    [`glow.${leak ? toneOf(leak) : ""}`, "Gas now"],
  ]);
}

function windDial(wind) {
  const blowing = wind?.speed >= CALM_M_S;
  const arrow = { d: "M0 9 5-7 0-4-5-7z", transform: `rotate(${Math.round(wind?.from)})` };
  const dial = [svg("circle", { r: 12 }), blowing && svg("path", arrow)];
  return [svg("svg", { viewBox: "-13 -13 26 26", "aria-hidden": true }, dial), windWords(wind)];
}

/** Fits everything into the width, north up and to one scale. */
function projectionOf(view, width) {
  const points = [...view.detectors, ...view.sources]
    .map((each) => each.at)
    .concat(view.drawing ?? []);
  const [[west, east], [south, north]] = [0, 1].map((axis) => {
    const values = points.map((point) => point[axis]);
    return [Math.min(...values), Math.max(...values)];
  });
  const [across, above] = [(width < 500 ? 28 : 48) / (view.drawing ? 2 : 1), 52];
  const tallest = Math.min(Math.max(width * 0.5, 380), 520);
  const scale = Math.min(
    (width - 2 * across) / Math.max(east - west, 1),
    (tallest - 2 * above) / Math.max(north - south, 1),
  );
  const height = Math.round(Math.max((north - south) * scale + 2 * above, 260));
  const place = ([x, y]) => [
    Math.round(width / 2 + (x - (west + east) / 2) * scale),
    Math.round(height / 2 - 4 - (y - (south + north) / 2) * scale),
  ];
  return { width, height, scale, place };
}

function planOf(view, situation, projection) {
  const { width, height, place } = projection;
  const sources = situation.sources.map((source) => sourceMark(source, place(source.at)));
  const names = shortTags(view.detectors.map((each) => each.tag));
  const detectors = situation.detectors.map((each, n) =>
    detectorMark(each, names[n], place(each.at), width),
  );
  const marks = [...sources, ...detectors]; // a detector above a source must show
  const glows = situation.detectors.filter((each) => each.glow > 0.2);
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Plan of ${view.name}` },
    svg("g.breeze", situation.wind?.speed >= CALM_M_S && breezeOf(situation.wind, projection)),
    svg(`g.trails.${toneOf(situation.leak)}`, situation.leak && trailsOf(situation, projection)),
    svg(
      "g",
      glows.map((each) => glowOf(each, place(each.at), situation.leak, width)),
    ),
    scaleBar(projection, view.in_feet),
    svg(
      "g",
      marks.map((mark) => mark.shape),
    ),
    svg(
      "g",
      labelsOf(
        marks.toSorted((a, b) => b.weight - a.weight),
        projection,
      ),
    ),
  );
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

/** Each detector that saw gas points up the wind that brought it. They cross near the leak. */
function trailsOf({ detectors, sources }, { place, width }) {
  const pointing = detectors.filter((each) => each.sighting?.wind_from_deg != null);
  const strongest = largest(pointing.map((each) => each.sighting.excess_ppm));
  const depth = Math.min(0.24, 0.45 / Math.sqrt(pointing.length)); // many must not hide the plan
  const blamed = sources.filter((each) => each.tone).map((each) => place(each.at));
  const trail = ({ at, sighting }) => {
    const [x, y] = place(at);
    const distances = blamed.map(([sourceX, sourceY]) => Math.hypot(sourceX - x, sourceY - y));
    const length = Math.round(blamed.length ? largest(distances) * 1.15 + 50 : width / 2);
    return svg("path", {
      d: `M0 0 ${-length * TRAIL_SPREAD} ${-length}H${length * TRAIL_SPREAD}z`,
      transform: `translate(${x} ${y}) rotate(${sighting.wind_from_deg})`,
      fill: "url(#fading)",
      opacity: (depth * Math.sqrt(sighting.excess_ppm / strongest)).toFixed(2),
    });
  };
  const stops = [svg("stop", { offset: 0, "stop-opacity": 0 }), svg("stop", { offset: 0.4 })];
  return [svg("linearGradient", { id: "fading", x2: 0, y2: 1 }, stops), pointing.map(trail)];
}

function glowOf(detector, [cx, cy], leak, width) {
  const r = Math.round(MARK_PX + detector.glow * Math.min(width / 22, 30));
  return svg(`circle.glow.${detector.alarm || leak ? toneOf(detector.alarm ?? leak) : ""}`, {
    cx,
    cy,
    r,
  });
}

function scaleBar({ width, height, scale }, inFeet) {
  const unit = scale * (inFeet ? 0.3048 : 1);
  const power = 10 ** Math.floor(Math.log10(100 / unit));
  const length = power * [5, 2, 1].find((step) => step * power * unit <= 100);
  const end = 10 + Math.round(length * unit);
  return svg(
    "g.scale",
    svg("path", {
      d: `M10 ${height - 14}v4H${end}v-4M${width - 12} ${height - 8}v-13m-3 4 3-4 3 4`,
    }),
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
  const weight = (source.tone ? 5 : 2) + source.chance;
  const blamed = Boolean(source.tone);
  const radius = source.named ? 20 : MARK_PX;
  return {
    x,
    y,
    radius,
    shape,
    weight,
    alarming: blamed,
    vital: blamed,
    kind: "source",
    lines: [source.name, remark],
  };
}

function detectorMark(detector, name, [x, y], width) {
  const shape = svg(
    `g.detector.${detector.tone}.${detector.reading ? "" : "silent"}.${detector.out ? "out" : detector.sighting ? "sighted" : ""}`,
    { transform: `translate(${x} ${y})` },
    svg("title", [`${detector.tag}:`, detector.reading, detector.remark].filter(Boolean).join(" ")),
    detector.alarm && svg("circle.ring", { r: 11 }),
    svg("circle.body", { r: 6.5 }),
    detector.out && svg("path", { d: "M-7-7 7 7M-7 7 7-7" }),
  );
  const telling = detector.alarm || width >= 500;
  const reading = telling && detector.reading;
  const lines = [name, [reading, detector.remark.toUpperCase()].filter(Boolean).join(" ")];
  const vital = Boolean(detector.remark);
  const weight = (vital ? 3 : detector.tone ? 1 : 0) + detector.glow;
  return {
    x,
    y,
    radius: MARK_PX,
    shape,
    weight,
    alarming: Boolean(detector.tone),
    vital,
    kind: "detector",
    lines,
  };
}
