// What an area looks like at one moment: the present, or the one chosen in a recording.

const LEAST_FULL_GLOW_PPM = 10;
const LEAST_PEAK = { ppm: 1, share: 0.25 }; // that counts as a sighting; the share is of the strongest

function situationOf(view, alarms) {
  const trend = unpack(view.readings);
  const moment = lens.moment ?? trend.times.at(-1);
  const rowOf = (column) => rowAt(trend.times, column, moment, patienceOf(view, trend));
  const standing = alarms.filter((alarm) => alarm.active);
  const leak = standing.find((alarm) => alarm.kind === "leak");
  const faults = new Map(feed.live ? view.faults : publishedFaults(standing));
  const isLost = (tag) => faults.has(tag) && !["clock", "drift", "over range"].includes(faults.get(tag));
  const backgrounds = new Map(Object.entries(view.chances.backgrounds));
  const sightings = leak ? sightingsOf(view, leak, moment, backgrounds) : new Map();

  const detectors = view.detectors.map((detector, n) => {
    const own = standing.filter((alarm) => alarm.tag === detector.tag);
    const inhibited = own.some((alarm) => alarm.kind === "inhibit");
    const alarm = own.find((each) => each.kind !== "inhibit");
    const out = inhibited || isLost(detector.tag);
    const ppm = out ? null : (trend.columns[n][rowOf(trend.columns[n])] ?? null);
    const sighting = sightings.get(detector.tag);
    return {
      ...detector,
      out,
      reading: ppm === null ? null : `${number(ppm / detector.ppm_per_unit)} ${detector.unit}`,
      excess: Math.max((ppm ?? 0) - (backgrounds.get(detector.tag) ?? ppm ?? 0), 0),
      alarm,
      remark: inhibited
        ? "inhibited"
        : [alarm?.kind, faults.get(detector.tag)].filter(Boolean).join(", "),
      sighting,
      tone: detectorTone(alarm, out, standing) ?? (sighting ? toneOf(leak) : ""),
    };
  });
  const excesses = [
    ...detectors.map((each) => each.excess),
    ...[...sightings.values()].map((each) => each.excess_ppm),
  ];
  const fullGlow = largest([...excesses, LEAST_FULL_GLOW_PPM]);
  for (const detector of detectors) detector.glow = Math.sqrt(detector.excess / fullGlow);

  const sees =
    detectors.some((each) => each.reading) && !standing.some(({ kind }) => kind === "blind");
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

/** By tag. An alarm is not sent again for each new peak, so the trend adds to those it gave. */
function sightingsOf(view, leak, moment, backgrounds) {
  const { times, columns, step } = unpack(view.readings);
  const [east, north] = columns.slice(-2);
  const rows = [...times.keys()].filter(
    (row) => times[row] <= moment && moment - times[row] <= view.lately_s,
  );
  const merged = step > view.period_s && rows.length < view.lately_s / view.period_s;
  if (merged) rows.length = 0; // such a row has the wind of only one of its peaks
  const peaks = view.detectors.map(({ tag }, n) => {
    const levels = rows.map((row) => columns[n][row]).filter((ppm) => ppm !== null);
    const [least, most] = [Math.min(...levels), Math.max(...levels)];
    const row = rows.find((each) => columns[n][each] === most);
    return {
      detector: tag,
      excess_ppm: most - Math.max(backgrounds.get(tag) ?? least, least),
      wind_from_deg:
        Math.hypot(east[row], north[row]) >= CALM_M_S ? bearingOf(east[row], north[row]) : null,
    };
  });
  const strongest = largest([...leak.sightings, ...peaks].map((each) => each.excess_ppm));
  const clear = peaks.filter(
    (each) => each.excess_ppm >= Math.max(LEAST_PEAK.ppm, LEAST_PEAK.share * strongest),
  );
  const weakestFirst = [...leak.sightings, ...clear].sort((a, b) => a.excess_ppm - b.excess_ppm);
  return new Map(weakestFirst.map((each) => [each.detector, each]));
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
    const blamed =
      named || (leak && (name === null ? leak.unlisted : !leak.source && chance >= 0.2));
    return { name, chance, named, tone: blamed ? toneOf(leak) : "" };
  };
  return {
    sources: view.sources.map((source) => ({ ...source, ...suspect(source.name) })),
    unlisted: suspect(null),
  };
}
