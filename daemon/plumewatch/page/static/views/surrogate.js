// One surrogate: each output's predictions against its references, and its errors.

function surrogatePage(name) {
  const alarms = alarmPanel();
  const [about, buttons, notes, list] = [
    html("span"),
    html("div.spans"),
    html("div.page"),
    html("div.page"),
  ];
  let [outputs, layout, drawn] = [[]];
  const close = () => outputs.forEach((output) => output.close());
  return {
    root: html(
      "div.page",
      html("div.heading", html("h1", name, about), buttons),
      alarms.root,
      notes,
      list,
    ),
    async update(site) {
      const view = await viewWithSpan(() => feed.surrogate(name));
      alarms.show(site, alarmsOf(site, name, "gateway"));
      const wanted = JSON.stringify(view.outputs.map((output) => output.tag));
      if (layout !== wanted) {
        close();
        outputs = view.outputs.map((output, n) => outputCard(output.tag, n));
        list.replaceChildren(...outputs.map((output) => output.root));
      }
      layout = wanted;
      const facts = [view, lens.moment, lens.span, lens.zoom];
      if (drawn?.every((fact, n) => fact === facts[n])) return;
      drawn = facts;
      const model = view.models.findLast(([time]) => time <= (lens.moment ?? Infinity));
      const frames = `${duration(view.period_s)} frames`;
      const last =
        feed.live && view.latest && `the last at ${briefStamp(seconds(view.latest.time))}`;
      fill(
        about,
        ["Surrogate", model && `model ${model[1]}`, frames, last].filter(Boolean).join(" · "),
      );
      fill(buttons, spanButtons(view));
      fill(
        notes,
        feed.live && frameNote(view.latest),
        view.estimate && estimateCard(view.estimate),
      );
      for (const output of outputs) output.show(view);
    },
    close,
  };
}

function frameNote(latest) {
  const note = (text) => html("p.card.remark", text);
  if (!latest) return note("Waiting for the first frame of inputs.");
  if (latest.missing?.length) return note(`No prediction: ${latest.missing.join(", ")} missing.`);
  if (latest.missing) return note("No prediction: the network's answer is not finite.");
  return latest.outside.length && note(`Beyond the training range: ${latest.outside.join(", ")}.`);
}

function estimateCard({ time, inputs }) {
  const row = ([tag, { value, deviation, at_bound: atBound }]) =>
    html(
      "tr",
      html("td", tag),
      html("td", atBound && "At its bound"),
      html("td", `${number(value, 4)} ± ${number(deviation, 2)}`),
    );
  const when = html("span.note", briefStamp(seconds(time)));
  return card(
    "estimates",
    "Estimated inputs",
    when,
    table(["Input", "", "Value"], Object.entries(inputs).map(row)),
  );
}

function toleranceWords({ tolerance, tolerance_percent: share }) {
  return [tolerance && `±${number(tolerance)}`, share && `±${number(share)}%`]
    .filter(Boolean)
    .join(" or ");
}

/** The references of the nth output, as columns. */
function referencesOf(view, n) {
  const { times, columns } = unpack(view.samples);
  const rows = [...times.keys()].filter((row) => columns[1 + 3 * n][row] !== null);
  const [when, measured, raw, allowed] = [times, ...columns.slice(1 + 3 * n, 4 + 3 * n)].map(
    (column) => rows.map((row) => column[row]),
  );
  const errors = measured.map((value, row) => value - raw[row]);
  const breached = errors.map((error, row) => Math.abs(error) > allowed[row]);
  return { when, measured, raw, allowed, errors, breached };
}

function outputCard(tag, n) {
  const figures = html("dl.figures");
  const values = new Chart({
    series: [
      line("Prediction", "soft"),
      line("Network alone", "line", { dash: [3, 3], spanGaps: true }),
      dots("Reference", "text", 4),
    ],
    height: 200,
  });
  const edge = line("", "line", { dash: [4, 4], width: 1 });
  const errors = new Chart({
    series: [edge, { ...edge }, dots("Error", "text", 4)],
    bands: [{ series: [1, 2], fill: () => ink("band") }],
    height: 200,
  });
  const half = (title, entries, chart) =>
    html(
      "div",
      html("div.underneath", html("h3", title), key([...entries, ["cross", "Breach"]])),
      chart.root,
    );
  const halves = [
    half(
      "Value",
      [
        ["line", "Prediction"],
        ["line.plain.dashed", "Network alone"],
        ["dot", "Reference"],
      ],
      values,
    ),
    half("Reference minus network", [["band", "Tolerance"]], errors),
  ];

  function show(view) {
    const trend = unpack(view.predictions);
    const [period, patience] = [timeWindow(view, trend.times), patienceOf(view, trend)];
    const references = referencesOf(view, n);
    const { when, measured, allowed, breached } = references;
    const marks = (column) => ({
      over(pen) {
        for (const [time, version] of view.models.slice(1))
          pen.upright(time, "soft", [4, 3], `Model ${version}`);
        breached.forEach((breach, row) => breach && pen.cross(when[row], column[row], "low"));
      },
    });
    const predicted = withBreaks(trend.times, [trend.columns[n]], patience);
    values.show(uPlot.join([predicted, [when, references.raw, measured]]), period, marks(measured));
    const padded = (column, ends) => [ends(column[0]), ...column, ends(column.at(-1))];
    const times = [
      Math.min(period[0], when[0] ?? Infinity) - 1,
      ...when,
      Math.max(period[1], when.at(-1) ?? 0) + 1,
    ];
    const upper = padded(allowed, (end) => end ?? view.outputs[n].tolerance);
    const band = [upper, upper.map((value) => (value === null ? null : -value))];
    errors.show(
      [times, ...band, padded(references.errors, () => null)],
      period,
      marks(references.errors),
    );

    const moment = lens.moment ?? trend.times.at(-1);
    const output = view.outputs[n];
    const latest = feed.live ? -1 : rowAt(trend.times, trend.columns[n], moment, patience);
    const pairs = [
      ["Prediction", number(trend.columns[n][feed.live ? trend.times.length - 1 : latest], 4)],
      [
        "Last reference",
        number(measured[when.findLastIndex((time) => feed.live || time <= moment)], 4),
      ],
      ["Tolerance", toleranceWords(output)],
      ["Breaches", `${whole(output.breaches)} of ${whole(output.references)}`],
    ];
    fill(
      figures,
      pairs.map(([term, value]) => html("div", html("dt", term), html("dd", value))),
    );
  }

  return {
    root: card("output", tag, figures, html("div.halves", halves)),
    show,
    close() {
      values.close();
      errors.close();
    },
  };
}
