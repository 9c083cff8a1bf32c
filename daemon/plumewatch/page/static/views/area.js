// One area: its alarms, plan, suspects, detectors and trends.

const MOST_SUSPECTS = 8;
const ROWS_IN_SIGHT = 19;
const MOST_LINES = 64; // with more detectors, the trend shows those that read the most
const STRESSES = [[], [7, 3], [2, 3]]; // the dashes of the lines that are picked out

function areaPage(name) {
  const [alarms, plan] = [alarmPanel(), planCard("Plan")];
  const [about, suspects, detectors] = [html("span"), html("div"), html("div.scroll")];
  const trends = areaTrends();
  const onchange = ({ target }) => {
    trends.pick(target.value, target.checked);
    lens.choose({});
  };
  const root = html(
    "div.page",
    html("h1", name, about),
    alarms.root,
    html(
      "div.area",
      html("div.column", plan.root, trends.root),
      html(
        "div.column",
        card("suspects", "Sources", html("span.note", "Chance of leaking"), suspects),
        card(
          "detectors",
          "Detectors",
          html("span.note", "Tick to pick out in trends"),
          html("div", { onchange }, detectors),
        ),
      ),
    ),
  );
  return {
    root,
    async update(site) {
      const view = await viewWithSpan(() => feed.area(name));
      const situation = situationOf(view, alarmsOf(site, name));
      const counts = [
        plural(view.detectors.length, "detector"),
        plural(view.sources.length, "source"),
      ];
      fill(about, [capital(view.gas), ...counts, `${duration(view.period_s)} frames`].join(" · "));
      alarms.show(site, alarmsOf(site, name, "gateway"));
      plan.show(view, situation);
      fill(suspects, suspectList(situation));
      fill(
        detectors,
        table(["Tag", "State", "Reading"], troubleFirst(situation.detectors).map(detectorRow)),
      );
      for (const box of detectors.querySelectorAll("input"))
        box.checked = trends.isPicked(box.value);
      trends.show(view, situation);
    },
    close() {
      plan.close();
      trends.close();
    },
  };
}

function suspectList({ sources, unlisted }) {
  const weight = (each) => (each.named ? 1 : 0) + (each.chance < 0.01 ? 0 : each.chance);
  const ranked = [...sources, unlisted].sort((a, b) => weight(b) - weight(a));
  const row = ({ name, chance, named, tone }) =>
    html(
      `li.${tone && "blamed"}.${tone}`,
      html(name === null ? "i" : "span", name ?? "Unlisted or off site"),
      html("b", percent(chance)),
      svg("svg.bar", svg("rect", { width: `${Math.round(chance * 100)}%`, height: "100%" })),
      named && html("small", rateWords(named)),
    );
  const more = ranked.length - MOST_SUSPECTS;
  return [
    html("ul", ranked.slice(0, MOST_SUSPECTS).map(row)),
    more > 0 && html("p.note", `and ${more} more`),
  ];
}

function rateWords({ rate_kg_h: rate, rate_interval_kg_h: interval }) {
  if (rate === null) return "Leaking; the rate is unsure";
  return `Leaking about ${number(rate)} kg/h (${interval.map((end) => number(end)).join(" to ")})`;
}

/** Only where the list is long enough to scroll trouble out of sight. */
function troubleFirst(detectors) {
  const rank = (each) => (each.remark ? 0 : each.sighting ? 1 : 2);
  return detectors.length > ROWS_IN_SIGHT
    ? detectors.toSorted((a, b) => rank(a) - rank(b))
    : detectors;
}

function detectorRow({ tag, tone, remark, sighting, reading, unit, ppm_per_unit: perUnit }) {
  const seen = sighting && `saw +${number(sighting.excess_ppm / perUnit, 2)} ${unit}`;
  const state = remark || seen || (!reading && "no reading");
  return html(
    "tr",
    html("td", html("label", html("input", { type: "checkbox", value: tag }), tag)),
    html("td", state ? html(`span.chip.${tone}`, capital(state)) : html("span.note", "OK")),
    html("td", reading ?? "–"),
  );
}

function areaTrends() {
  const [buttons, legend, gasPlace, windPlace] = [
    html("div.spans"),
    html("div"),
    html("div"),
    html("div"),
  ];
  let [gas, wind, layout, drawn] = [];
  let picked = [];

  function rebuild(view, lines) {
    gas?.close();
    const range = (_, low, high) => [
      Math.min(low ?? 0, -0.03 * (high || 1)),
      1.08 * (high > 0 ? high : 1),
    ];
    gas = new Chart({ series: lines.map((each) => each.series), height: 210, range });
    gasPlace.replaceChildren(gas.root);
    if (!wind && view.wind_tags.length) windPlace.append(...windChartParts((wind = windChart())));
  }

  function show(view, situation) {
    const facts = [view, situation.leak?.id, lens.moment, lens.span, lens.zoom, picked];
    if (drawn?.every((fact, n) => fact === facts[n])) return;
    drawn = facts;
    const trend = unpack(view.readings);
    const sighted = situation.detectors
      .filter((each) => each.sighting)
      .sort((a, b) => b.sighting.excess_ppm - a.sighting.excess_ppm)
      .map((each) => each.tag);
    const stressed = picked.length ? picked : sighted.slice(0, STRESSES.length).sort();
    const lines = gasLines(view, trend, stressed);
    const wanted = JSON.stringify([stressed, lines.map((each) => each.series.label)]);
    if (layout !== wanted) rebuild(view, lines);
    layout = wanted;

    const [period, patience] = [timeWindow(view, trend.times), patienceOf(view, trend)];
    const under = (pen) => paintLeaks(pen, view.leaks);
    const over = (pen) => paintSetPoints(pen, view);
    gas.show(
      withBreaks(
        trend.times,
        lines.map((each) => each.values),
        patience,
      ),
      period,
      { under, over },
    );
    wind?.show(withBreaks(trend.times, windColumns(trend), patience), period);
    const others = ["line.plain", stressed.length ? "Other detectors" : "Each detector"];
    const entries = stressed.map((tag, n) => [`line.stress-${n % STRESSES.length}`, tag]);
    const leaks = view.leaks.some(([, active]) => active) && ["stretch", "Leak alarm"];
    fill(
      legend,
      html(
        "div.underneath",
        html("h3", `Gas, ${view.detectors[0].unit}`),
        key([...entries, others, leaks]),
      ),
    );
    fill(buttons, spanButtons(view));
  }

  return {
    root: card("trends", "Trends", buttons, legend, gasPlace, windPlace),
    show,
    isPicked: (tag) => picked.includes(tag),
    pick(tag, wanted) {
      picked = [...picked.filter((each) => each !== tag), ...(wanted ? [tag] : [])];
    },
    close() {
      gas?.close();
      wind?.close();
    },
  };
}

/** In the first detector's unit. Those picked out come last, to be drawn on top. */
function gasLines(view, trend, stressed) {
  const perUnit = view.detectors[0].ppm_per_unit;
  const lines = view.detectors.map(({ tag }, n) => {
    const stress = stressed.indexOf(tag) % STRESSES.length;
    const style = { width: 1.75, dash: STRESSES[stress]?.map((length) => length * uPlot.pxRatio) };
    const series =
      stress < 0 ? line(tag, "line", { width: 1 }) : line(tag, `stress-${stress}`, style);
    const values = trend.columns[n].map((ppm) => (ppm === null ? null : ppm / perUnit));
    return { series, values, peak: stress < 0 ? largest(values) : Infinity };
  });
  const shown = new Set(lines.toSorted((a, b) => b.peak - a.peak).slice(0, MOST_LINES));
  const onTop = (each) => each.peak === Infinity;
  return lines.filter((each) => shown.has(each)).sort((a, b) => onTop(a) - onTop(b));
}

function paintLeaks(pen, changes) {
  for (const [n, [from, active, source]] of changes.entries()) {
    if (active) pen.stretch(from, changes[n + 1]?.[0] ?? Number.MAX_SAFE_INTEGER, "high", source);
  }
}

/** The lowest of each kind, since detectors may differ. */
function paintSetPoints(pen, view) {
  for (const kind of ["high", "high_high"]) {
    const levels = view.detectors
      .filter((each) => each[kind])
      .map((each) => each[kind] * each.ppm_per_unit);
    const caption = capital(kind.replace("_", "-"));
    pen.level(Math.min(...levels) / view.detectors[0].ppm_per_unit, "soft", caption);
  }
}

function windChart() {
  const compass = { splits: () => [0, 90, 180, 270, 360], values: () => [..."NESWN"] };
  return new Chart({
    series: [
      dots("Wind from, degrees", "line", 2.5, { scale: "bearing" }),
      line("Wind, m/s", "soft", { width: 1 }),
    ],
    height: 140,
    range: (_, low, high) => [0, Math.ceil(high || 1)],
    right: { scale: "bearing", range: [0, 360], ...compass },
  });
}

function windChartParts(chart) {
  const legend = key([
    ["line", "Speed"],
    ["dot.plain", "Direction it blows from"],
  ]);
  return [html("div.underneath", html("h3", "Wind, m/s"), legend), chart.root];
}

function windColumns(trend) {
  const [east, north] = trend.columns.slice(-2);
  const speeds = east.map((value, n) => (value === null ? null : Math.hypot(value, north[n])));
  return [
    speeds.map((speed, n) => (speed >= CALM_M_S ? bearingOf(east[n], north[n]) : null)),
    speeds,
  ];
}
