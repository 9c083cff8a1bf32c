// The two places that the views get their facts from: the daemon, or a recording in this file.

const ANSWER_MS = 6000;
const GLANCE_S = 300; // of trend: enough to find the latest readings

class NoSuchPlace extends Error {}
class NoContact extends Error {}

/** What the viewer has chosen to look at. */
const lens = {
  moment: null, // in a recording; the live page always shows the present
  span: null, // seconds of trend
  zoom: null, // [from, to], dragged out on a chart
  choose(change) {
    Object.assign(this, change);
    dispatchEvent(new Event("lens"));
  },
};

function liveFeed() {
  const last = new Map(); // an answer that has not changed is the same object, so nothing redraws
  async function get(path, query = {}) {
    const address = `api/${path}?${new URLSearchParams(query)}`;
    const answer = fetch(address, { signal: AbortSignal.timeout(ANSWER_MS) });
    const [status, text] = await answer
      .then(async (r) => [r.status, await r.text()])
      .catch(() => []);
    if (status === 404 && query.name) throw new NoSuchPlace();
    if (status !== 200) throw new NoContact();
    if (last.get(path)?.text !== text) last.set(path, { text, view: JSON.parse(text) });
    return last.get(path).view;
  }
  const place =
    (path) =>
    (name, span = lens.span ?? GLANCE_S) =>
      get(path, { name, span: Math.min(span, 1e12) });
  return {
    live: true,
    site: () => get("site"),
    status: () => get("status"),
    area: place("area"),
    surrogate: place("surrogate"),
    history: (before) => get("history", before ? { before } : {}),
    drawing: (name) => `drawing?${new URLSearchParams({ name })}`,
  };
}

function recordedFeed(recording) {
  const events = recording.events
    .map((event) => ({ ...event, time: seconds(event.payload.time) }))
    .sort((a, b) => a.time - b.time)
    .map((event, n) => ({ ...event, number: n + 1 }));
  const find = (views) => (name) => {
    const view = views.find((each) => each.name === name);
    if (!view) throw new NoSuchPlace();
    return view;
  };
  function alarmsAt(moment) {
    const active = new Map();
    for (const { topic, payload } of events.filter((event) => event.time <= moment)) {
      const raised = active.get(topic)?.raised ?? payload.time;
      if (payload.active) active.set(topic, { topic, payload, raised });
      else active.delete(topic);
    }
    return [...active.values()];
  }
  return {
    live: false,
    recording,
    events,
    site: () => ({ ...recording.site, alarms: alarmsAt(lens.moment) }),
    status: () => ({ ...recording.counts, problems: [] }),
    area: find(recording.areas),
    surrogate: find(recording.surrogates),
    history: (before) =>
      events
        .slice(0, before ? before - 1 : undefined)
        .slice(-1000)
        .reverse(),
    drawing: (name) => recording.pictures[new Map(recording.drawings).get(name)],
  };
}

const recorded = JSON.parse(byId("recording").textContent);
const feed = recorded ? recordedFeed(recorded) : liveFeed();
