// Past alarms and operators' actions, newest first.

const ACTIONS = { ack: "Acknowledged", shelve: "Shelved", inhibit: "Inhibited", close: "Closed" };

function historyPage() {
  const list = html("ol.history");
  const filter = html("input", {
    type: "search",
    placeholder: "Find in history",
    "aria-label": "Find in history",
  });
  const older = html("button", "Show older");
  let records = [];
  let exhausted = false;
  let wantsOlder = false;
  let drawn = null;
  filter.oninput = () => lens.choose({});
  older.onclick = () => {
    wantsOlder = true;
    lens.choose({});
  };

  async function fetchRecords() {
    const newest = await feed.history();
    const joins = records.length && newest.at(-1)?.number <= records[0].number + 1;
    const kept = joins ? records.filter((record) => record.number < newest.at(-1).number) : [];
    records = [...newest, ...kept].slice(0, Math.max(records.length, newest.length));
    if (wantsOlder) {
      const page = await feed.history(records.at(-1).number);
      [records, exhausted, wantsOlder] = [[...records, ...page], !page.length, false];
    }
  }

  const omitted =
    recorded?.omitted &&
    html("p.note", `${whole(recorded.omitted)} earlier events did not fit in this report.`);
  return {
    root: html("div.page", card("history-card", "History", filter, list, older, omitted)),
    async update(site) {
      await fetchRecords();
      older.hidden = exhausted || !(records.at(-1)?.number > 1);
      const wanted = filter.value.trim().toLowerCase();
      const facts = JSON.stringify([records[0]?.number, records.length, wanted]);
      if (drawn === facts) return;
      drawn = facts;
      const rows = withEvents(records)
        .filter(isNews)
        .map((record) => historyRow(site, record));
      const found = rows.filter((row) => row.textContent.toLowerCase().includes(wanted));
      const nothing = records.length
        ? "Nothing shown so far matches."
        : "Nothing has happened yet.";
      fill(list, found.length ? found : html("li.calm", nothing));
    },
    close() {},
  };
}

/** A message tells a state. What happened follows from the one before it on its topic. */
function withEvents(records) {
  const active = new Map();
  const eventOf = ({ topic, payload }) => {
    const before = active.get(topic) ?? (payload.sequence === 1 ? false : null);
    active.set(topic, payload.active);
    if (payload.state === "latched") return "Latched";
    if (!payload.active) return "Cleared";
    return before === null ? "Active" : before ? "Updated" : "Raised";
  };
  return records
    .toReversed()
    .map((record) => ({ ...record, event: eventOf(record) }))
    .reverse();
}

/** An action changes its alarm too, and that would say the same under the alarm's older time. */
const isNews = (record, n, records) => record.topic !== `alarm/${records[n - 1]?.payload.target}`;

function historyRow(site, record) {
  const { payload } = record;
  if (payload.action) {
    const ended = payload.duration_s === 0;
    const event = ended ? `${capital(payload.action)} ended` : ACTIONS[payload.action];
    const span = payload.duration_s ? ` for ${duration(payload.duration_s)}` : "";
    return html(
      "li.action",
      html("time", stamp(seconds(payload.time))),
      html("span.event", event),
      html("div.what", html("b", payload.target)),
      html("p", `By ${payload.who}${span}${payload.why && `: ${payload.why}`}`),
    );
  }
  const alarm = alarmOf(record);
  const kind = site.kinds.get(alarm.owner);
  const visit = {
    href: linkTo(kind, alarm.owner),
    "data-moment": alarm.time,
    onclick: () => lens.choose({ moment: alarm.time }),
  };
  return html(
    "li",
    html("time", feed.live || !kind ? stamp(alarm.time) : html("a", visit, stamp(alarm.time))),
    html("span.event", badge(alarm.priority, toneOf(alarm)), record.event),
    html("div.what", html("b", headline(alarm)), placeLink(site, alarm.owner)),
    html("p", alarm.message),
  );
}
