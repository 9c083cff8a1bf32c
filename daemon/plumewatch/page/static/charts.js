// Trend charts, on uPlot. They share one time window, which the viewer picks or drags out.

const SPANS_S = [300, 1800, 7200, 6 * 3600, 86400, 7 * 86400, 30 * 86400];
const FONT = "12px system-ui, sans-serif";
const TICKS = [
  [86400 * 365, "{YYYY}", null, null, null, null, null, null, 1],
  [86400 * 28, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [86400, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{D} {MMM}", null, "\n{D} {MMM}", null, null, null, 1],
  [0.001, "{HH}:{mm}:{ss}", "\n{D} {MMM}", null, "\n{D} {MMM}", null, null, null, 1],
];

const ink = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** The spans that make a readable chart of frames this long. */
function spansFor(period) {
  const useful = (span) => span >= 20 * period && span <= 2000 * period;
  return [...SPANS_S.filter(useful).slice(0, 3), Infinity];
}

/** Fetches a place's view with a span that suits its period, which only the view tells. */
async function viewWithSpan(fetchView) {
  const view = await fetchView();
  const spans = spansFor(view.period_s);
  if (spans.includes(lens.span)) return view;
  lens.span = feed.live ? spans.find((span) => span >= 150 * view.period_s) : Infinity;
  return fetchView();
}

function spanButtons(view) {
  const button = (span) => {
    const onclick = () => lens.choose({ span, zoom: null });
    const pressed = span === lens.span && !lens.zoom;
    const name = span < Infinity ? duration(span) : "All";
    return html("button", { "aria-pressed": pressed, "data-span": span, onclick }, name);
  };
  return spansFor(view.period_s).map(button);
}

/** Live, it ends at the present. In a recording it holds the chosen moment. */
function timeWindow(view, times) {
  if (lens.zoom) return lens.zoom;
  const last = times.at(-1) ?? lens.moment ?? Date.now() / 1000;
  const first = Math.min(times[0] ?? last, last - 10 * view.period_s);
  const span = Math.min(lens.span, last - first);
  const to = feed.live ? last : Math.max(Math.min(lens.moment + span / 2, last), first + span);
  return [to - span, to];
}

const line = (label, colour, more) => ({
  label,
  stroke: () => ink(colour),
  width: 1.25,
  points: { show: false },
  ...more,
});

const dots = (label, colour, size, more) => ({
  ...line(label, colour),
  paths: () => null,
  points: { show: true, size, width: 0, fill: () => ink(colour) },
  ...more,
});

class Chart {
  #options;
  #plot;
  #shown;
  #readout = html("div.readout");
  root = html("div.chart", this.#readout);

  /** Beside uPlot's options: `height`, `range` for the y scale, and `right` for a second axis. */
  constructor({ series, height, range, right, ...more }) {
    const style = { font: FONT, stroke: () => ink("faint"), ticks: { show: false } };
    const grid = { stroke: () => ink("grid"), width: 1 };
    const values = (_, ticks) => ticks.map((tick) => number(tick, 6));
    this.root.style.height = `${height}px`;
    this.#options = {
      height,
      series: [{}, ...series],
      padding: [18, right ? 0 : 26, 0, 0],
      legend: { show: false },
      scales: {
        y: range ? { range } : {},
        ...(right && { [right.scale]: { range: right.range } }),
      },
      axes: [
        { ...style, grid, values: TICKS, size: 38, space: 72 },
        { ...style, grid, values, size: 54, space: 28 },
        ...(right ? [{ ...style, grid: { show: false }, side: 1, size: 26, ...right }] : []),
      ],
      cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 8 } },
      hooks: {
        drawClear: [(plot) => paint(plot, this.#shown?.under)],
        draw: [(plot) => paint(plot, this.#shown?.over), (plot) => paint(plot, markMoment)],
        setCursor: [(plot) => this.#read(plot)],
        setSelect: [(plot) => this.#zoom(plot)],
      },
      ...more,
    };
    this.stopResizing = onResize(this.root, () => this.#draw());
  }

  /** `under` and `over` are handed a Pen. */
  show(data, [min, max], { under, over } = {}) {
    this.#shown = { data, min, max, under, over };
    this.#draw();
  }

  close() {
    this.stopResizing();
    this.#plot?.destroy();
    this.#shown = null;
  }

  #draw() {
    const width = this.root.clientWidth;
    if (!width || !this.#shown) return;
    const { data, min, max } = this.#shown;
    const plot = (this.#plot ??= this.#create(width, data));
    plot.batch(() => {
      if (width !== plot.width) plot.setSize({ width, height: plot.height });
      plot.setData(data, false);
      plot.setScale("x", { min, max });
    });
  }

  #create(width, data) {
    const plot = new uPlot({ ...this.#options, width }, data, this.root);
    plot.over.ondblclick = () => lens.choose({ zoom: null });
    if (!feed.live) {
      plot.over.onclick = (event) => lens.choose({ moment: plot.posToVal(event.offsetX, "x") });
    }
    return plot;
  }

  /** Names the value nearest to the pointer. */
  #read(plot) {
    const { idx, top } = plot.cursor;
    const away = (n) => Math.abs(plot.valToPos(plot.data[n][idx], plot.series[n].scale) - top);
    const [nearest] = [...plot.series.keys()]
      .filter((n) => n && idx != null && plot.series[n].label && plot.data[n][idx] != null)
      .sort((a, b) => away(a) - away(b));
    const value = nearest && number(plot.data[nearest][idx], 4);
    const when = nearest && briefStamp(plot.data[0][idx]);
    fill(this.#readout, nearest && `${plot.series[nearest].label}: ${value} at ${when}`);
  }

  #zoom(plot) {
    const { left, width } = plot.select;
    if (!width) return;
    lens.choose({ zoom: [left, left + width].map((x) => plot.posToVal(x, "x")) });
    plot.setSelect({ width: 0, height: 0 }, false);
  }
}

/** Entries are [the class of a swatch, its meaning]. */
function key(entries) {
  const entry = ([swatch, text]) => html("span", html(`i.${swatch}`), text);
  return html("div.key", entries.filter(Boolean).map(entry));
}
