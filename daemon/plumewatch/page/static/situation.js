// What an area looks like at one moment: the present, or the one chosen in a recording.

const LEAST_FULL_GLOW_PPM = 10;

function situationOf(view, alarms) {
  const trend = unpack(view.readings);
  const moment = lens.moment ?? trend.times.at(-1);
  const rowOf = (column) => rowAt(trend.times, column, moment, patienceOf(view, trend));
  const standing = alarms.filter((alarm) => alarm.active);
  const leak = standing.find((alarm) => alarm.kind === "leak");
  const faults = new Map(feed.live ? view.faults : publishedFaults(standing));
  const isLost = (tag) => faults.has(tag) && faults.get(tag) !== "clock";
  const backgrounds = new Map(Object.entries(view.chances.backgrounds));

  const detectors = view.detectors.map((detector, n) => {
    const own = standing.filter((alarm) => alarm.tag === detector.tag);
    const inhibited = own.some((alarm) => alarm.kind === "inhibit");
    const alarm = own.find((each) => each.kind !== "inhibit");
    const out = inhibited || isLost(detector.tag);
    const ppm = out ? null : (trend.columns[n][rowOf(trend.columns[n])] ?? null);
    const sighting = leak?.sightings.find((each) => each.detector === detector.tag);
    return {
      ...detector,
      out,
      reading: ppm === null ? null : `${number(ppm / detector.ppm_per_unit)} ${detector.unit}`,
      excess: Math.max((ppm ?? 0) - (backgrounds.get(detector.tag) ?? ppm ?? 0), 0),
      alarm,
      remark: inhibited ? "inhibited" : [alarm?.kind, faults.get(detector.tag)].filter(Boolean).join(", "),
      sighting,
      tone: detectorTone(alarm, out, standing) ?? (sighting ? toneOf(leak) : ""),
    };
  });
  const excesses = [...detectors.map((each) => each.excess), leak?.sightings[0]?.excess_ppm];
  const fullGlow = largest([...excesses, LEAST_FULL_GLOW_PPM]);
  for (const detector of detectors) detector.glow = Math.sqrt(detector.excess / fullGlow);

  const sees = detectors.some((each) => each.reading) && !standing.some(({ kind }) => kind === "blind");
  const [east, north] = trend.columns.slice(-2).map((column) => column[rowOf(column)]);
  const windKnown = east != null && !view.wind_tags.some(isLost);
  return {
    time: trend.times.findLast((time) => time <= moment),
    merged: !feed.live && trend.step > view.period_s,
    leak,
    detectors,
    wind: windKnown ? { speed: Math.hypot(east, north), from: bearingOf(east, north) } : null,
    ...suspicionsOf(view, leak, sees),
  };
}

function publishedFaults(alarms) {
  const blind = alarms.find((alarm) => alarm.kind === "blind");
  return Object.entries((blind ?? alarms.find((alarm) => alarm.kind === "fault"))?.faults ?? {});
}

function detectorTone(alarm, out, standing) {
  if (alarm) return toneOf(alarm);
  if (!out) return null;
  return toneOf(standing.find(({ kind }) => ["blind", "fault", "inhibit"].includes(kind)));
}

/**
 * While an alarm stands, chances are "if anything leaks", as in the alarm. They are the model's
 * latest while it sees the leak, and otherwise those last published. An unknown chance is null.
 */
function suspicionsOf(view, leak, sees) {
  const { leak: anyLeak, sources, unlisted } = view.chances;
  let chances = new Map(leak?.candidates.map((each) => [each.source, each.probability]));
  if (feed.live && sees && (!leak || anyLeak >= 0.5)) {
    const joint = [...Object.entries(sources), [null, unlisted]];
    chances = new Map(joint.map(([name, chance]) => [name, leak ? chance / anyLeak : chance]));
  }
  const suspect = (name) => {
    const chance = chances.get(name) ?? null;
    const named = leak?.leaks.find((each) => each.source === name);
    const blamed = named || (leak && (name === null ? leak.unlisted : !leak.source && chance >= 0.2));
    return { name, chance, named, tone: blamed ? toneOf(leak) : "" };
  };
  return {
    sources: view.sources.map((source) => ({ ...source, ...suspect(source.name) })),
    unlisted: suspect(null),
  };
}
