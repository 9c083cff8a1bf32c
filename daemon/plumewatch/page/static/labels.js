// Finds room on the plan for the label of each mark. A box is [left, top, right, bottom].

const LINE_PX = 14;
const FAR_PX = 24; // a label that has to move this much further out gets a leader line
const MOST_LABELS = 150;
const ruler = document.createElement("canvas").getContext("2d");

const clipped = (text) => (text.length > 28 ? `${text.slice(0, 27)}…` : text);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

const overlap = (a, b) =>
  Math.max(Math.min(a[2], b[2]) - Math.max(a[0], b[0]), 0) *
  Math.max(Math.min(a[3], b[3]) - Math.max(a[1], b[1]), 0);

/** Earlier marks choose first. A label with no room is left out, unless it tells of trouble. */
function labelsOf(marks, { width, height }) {
  const taken = marks.map(({ x, y, radius: r }) => [x - r - 2, y - r, x + r + 2, y + r]);
  const outside = (box) => overlap(box, box) - overlap(box, [2, 2, width - 2, height - 20]);
  const clash = (box) => taken.reduce((sum, other) => sum + overlap(box, other), 4 * outside(box));

  return marks.slice(0, MOST_LABELS).map((mark) => {
    const lines = mark.lines.filter(Boolean).map(clipped);
    ruler.font = `${mark.alarming || mark.kind === "source" ? "600 " : ""}${FONT}`;
    const widest = largest(lines.map((text) => ruler.measureText(text).width));
    const size = [Math.ceil(widest / 8) * 8, lines.length * LINE_PX]; // steady as digits change
    const options = placesAround(mark, size, mark.y < height / 2 - 10 ? -1 : 1);
    const [cost, { box, far }] = options
      .map((option) => [clash(option.box), option])
      .reduce((best, option) => (option[0] < best[0] ? option : best));
    if (cost > 30 && !mark.alarming) return null;
    taken.push(box);
    const x = (box[0] + box[2]) / 2;
    const rows = lines.map((text, n) => svg("tspan", { x, y: box[1] + 11 + n * LINE_PX }, text));
    const label = svg(`text.label.of-${mark.kind}.${mark.alarming ? "alarming" : ""}`, rows);
    return far ? [leaderOf(mark, box, taken), label] : label;
  });
}

/** The best first. `outward` is 1 if the plan's nearer edge is below the mark, and -1 if above. */
function placesAround({ x, y, radius }, [wide, tall], outward) {
  const sides = [[0, outward], [0, -outward], [1, 0], [-1, 0]];
  const slides = [0.3, -0.3].flatMap((slide) => [[slide, outward], [slide, -outward]]);
  const corners = [1, -1].flatMap((side) => [[side, outward], [side, -outward]]);
  const place = (far, gap) => ([across, down]) => {
    const left = Math.round(x + across * (gap + 2 + wide / 2) - wide / 2);
    const top = Math.round(y + down * (gap + tall / 2) - tall / 2);
    return { far, box: [left, top, left + wide, top + tall] };
  };
  return [
    ...[...sides, ...slides].map(place(false, radius + 2)),
    ...[1, 2].flatMap((n) => [...sides, ...slides, ...corners].map(place(true, radius + n * FAR_PX))),
  ];
}

function leaderOf({ x, y, radius }, box, taken) {
  const [x2, y2] = [clamp(x, box[0], box[2]), clamp(y, box[1], box[3])];
  const share = radius / Math.hypot(x2 - x, y2 - y);
  const [x1, y1] = [x + (x2 - x) * share, y + (y2 - y) * share];
  taken.push([Math.min(x1, x2) - 2, Math.min(y1, y2), Math.max(x1, x2) + 2, Math.max(y1, y2)]);
  return svg("line.leader", { x1, y1, x2, y2 });
}
