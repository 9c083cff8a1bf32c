// Finds room on the plan for the label of each mark. A box is [left, top, right, bottom].

const LINE_PX = 14;
const FAR_PX = 24; // a label that has to move this much further out gets a leader line
const MISLEADING_PX = 10;
const MOST_LABELS = 150;
const ruler = document.createElement("canvas").getContext("2d");

const clipped = (text) => (text.length > 28 ? `${text.slice(0, 13)}…${text.slice(-14)}` : text);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

const overlap = (a, b) =>
  Math.max(Math.min(a[2], b[2]) - Math.max(a[0], b[0]), 0) *
  Math.max(Math.min(a[3], b[3]) - Math.max(a[1], b[1]), 0);

const around = ({ x, y }, r) => [x - r - 2, y - r, x + r + 2, y + r];
const totalOverlap = (box, others) => others.reduce((sum, other) => sum + overlap(box, other), 0);

/** Earlier marks choose first. A label with no room is left out, unless it is vital. */
function labelsOf(marks, { width, height }) {
  const taken = marks.map((mark) => around(mark, mark.radius));
  const outside = (box) => overlap(box, box) - overlap(box, [2, 2, width - 2, height - 20]);

  return marks.slice(0, MOST_LABELS).map((mark, own) => {
    // Beside another mark of its kind, a name would send the crew to the wrong place.
    const twins = marks.filter((other) => other !== mark && other.kind === mark.kind);
    const misleading = twins.map((twin) => around(twin, twin.radius + MISLEADING_PX));
    const inTheWay = taken.toSpliced(own, 1);
    const costOf = ({ box, leader }) =>
      totalOverlap(box, taken) +
      4 * (outside(box) + totalOverlap(box, taken.slice(0, marks.length))) +
      2 * totalOverlap(box, misleading) +
      (leader ? 10 + 3 * totalOverlap(leaderBox(leader), inTheWay) : 0);
    const best = placesFor(mark, mark.y < height / 2 - 10 ? -1 : 1)
      .map((place) => ({ ...place, cost: costOf(place) }))
      .reduce((best, place) => (place.cost < best.cost ? place : best));
    if (best.cost > 45 && !mark.vital) return null;
    const { box, leader, lines } = best;
    taken.push(box, ...(leader ? [leaderBox(leader)] : []));
    const x = (box[0] + box[2]) / 2;
    const rows = lines.map((text, n) => svg("tspan", { x, y: box[1] + 11 + n * LINE_PX }, text));
    const label = svg(`text.label.of-${mark.kind}.${mark.alarming ? "alarming" : ""}`, rows);
    return [leader && svg("line.leader", leader), label];
  });
}

/** The best first: the name on one line, then on two, then with no remark. */
function placesFor(mark, outward) {
  const [name, ...remarks] = mark.lines.filter(Boolean).map(clipped);
  const halves = name.match(/^(.{4,}[ .])(.{4,})$/)?.slice(1);
  ruler.font = `${mark.alarming || mark.kind === "source" ? "600 " : ""}${FONT}`;
  const wordings = [[name, ...remarks], halves && [...halves, ...remarks], !mark.vital && [name]];
  return wordings.filter(Boolean).flatMap((lines) => {
    const widest = largest(lines.map((text) => ruler.measureText(text).width));
    const size = [Math.ceil(widest / 8) * 8, lines.length * LINE_PX]; // steady as digits change
    return placesAround(mark, size, outward).map((place) => ({ ...place, lines }));
  });
}

/** `outward` is 1 if the plan's nearer edge is below the mark, and -1 if above. */
function placesAround(mark, [wide, tall], outward) {
  const sides = [
    [0, outward],
    [0, -outward],
    [1, 0],
    [-1, 0],
  ];
  const slides = [0.3, -0.3].flatMap((slide) => [
    [slide, outward],
    [slide, -outward],
  ]);
  const place =
    (steps) =>
    ([across, down]) => {
      const gap = mark.radius + 2 + steps * FAR_PX;
      const left = Math.round(mark.x + across * (gap + 2 + wide / 2) - wide / 2);
      const top = Math.round(mark.y + down * (gap + tall / 2) - tall / 2);
      const box = [left, top, left + wide, top + tall];
      return { box, leader: steps && leaderOf(mark, box) };
    };
  const reach = mark.vital || mark.kind === "source" ? [0, 1, 2, 3, 4] : [0];
  return reach.flatMap((steps) => [...sides, ...slides].map(place(steps)));
}

function leaderOf({ x, y, radius }, box) {
  const [x2, y2] = [clamp(x, box[0], box[2]), clamp(y, box[1], box[3])];
  const share = radius / Math.hypot(x2 - x, y2 - y);
  return { x1: x + (x2 - x) * share, y1: y + (y2 - y) * share, x2, y2 };
}

function leaderBox({ x1, y1, x2, y2 }) {
  return [Math.min(x1, x2) - 2, Math.min(y1, y2) - 2, Math.max(x1, x2) + 2, Math.max(y1, y2) + 2];
}

/** Drops the levels of a path that all the tags share, such as `Channel.Device.` and `.PV`. */
function shortTags(tags) {
  let paths = tags.map((tag) => tag.split(/([/.:])/));
  const shared = (end) =>
    paths.every((path) => path.length > 2 && path.at(end) === paths[0].at(end));
  while (shared(0)) paths = paths.map((path) => path.slice(2));
  while (shared(-1)) paths = paths.map((path) => path.slice(0, -2));
  return paths.map((path, n) => (paths.length > 1 && path.join("")) || tags[n]);
}
