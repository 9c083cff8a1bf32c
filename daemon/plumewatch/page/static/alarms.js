// Alarms in order of priority. Each priority has its own colour, shape and number (ISA-101).

const PRIORITIES = ["critical", "high", "medium", "low"];
const SHAPES = {
  critical: "M2 2h20v20H2z",
  high: "M12 .8 23.6 22.4H.4z",
  medium: "M12 .5 23.5 12 12 23.5.5 12z",
  low: "M12 1.5a10.5 10.5 0 1 0 .01 0z",
};
const STATES = { returned: "Not acknowledged", latched: "Latched until acknowledged" };
const MOST_LISTED = 200;

/** A published message, with what its topic says. */
function alarmOf({ topic, payload, raised }) {
  const [, owner, kind] = topic.split("/");
  const calling = payload.active && payload.state !== "shelved";
  const [time, since] = [payload.time, raised ?? payload.time].map(seconds);
  return { ...payload, topic, owner, kind, calling, time, since };
}

const rankOf = (alarm) => PRIORITIES.indexOf(alarm.priority);
const toneOf = (alarm) => (alarm?.calling ? alarm.priority : "muted");

function byUrgency(a, b) {
  const seen = (alarm) => alarm.state === "acknowledged";
  const order = b.calling - a.calling || b.active - a.active || rankOf(a) - rankOf(b);
  const leakFirst = (b.kind === "leak") - (a.kind === "leak");
  return order || seen(a) - seen(b) || leakFirst || b.since - a.since;
}

function badge(priority, tone = priority) {
  const label = `${capital(priority)} priority`;
  return svg(
    `svg.badge.${tone}`,
    { viewBox: "0 0 24 24", role: "img", "aria-label": label },
    svg("path", { d: SHAPES[priority] }),
    svg("text", { x: 12, y: priority === "high" ? 20 : 16.6 }, PRIORITIES.indexOf(priority) + 1),
  );
}

function headline(alarm) {
  if (alarm.kind === "leak" && alarm.active) {
    if (alarm.source) return `Leak at ${alarm.leaks.map((leak) => leak.source).join(" and ")}`;
    return alarm.unlisted ? "Gas from an unlisted source" : "Leak, source unsure";
  }
  if (alarm.owner === "gateway") return `Gateway ${alarm.kind}`;
  const headlines = {
    high: `High gas at ${alarm.tag}`,
    "high-high": `High-high gas at ${alarm.tag}`,
    blind: "Area is blind",
    fault: "Instrument fault",
    inhibit: `${alarm.tag} inhibited`,
    accuracy: "Out of tolerance",
  };
  return headlines[alarm.kind] ?? capital(alarm.kind);
}

function stateWords(alarm) {
  if (alarm.shelved_until) return `Shelved until ${briefStamp(seconds(alarm.shelved_until))}`;
  if (alarm.kind === "inhibit") return `Ends ${briefStamp(seconds(alarm.until))}`;
  return STATES[alarm.state] ?? capital(alarm.state);
}

function placeLink(site, name) {
  const kind = site.kinds.get(name);
  return kind ? html("a", { href: linkTo(kind, name) }, name) : html("span", name);
}

function alarmRow(site, alarm) {
  return html(
    `li.alarm.${toneOf(alarm)}.${alarm.state}`,
    { "data-topic": alarm.topic },
    badge(alarm.priority, toneOf(alarm)),
    html("div.what", html("b", headline(alarm)), placeLink(site, alarm.owner)),
    html(
      "div.when",
      feed.live && html("span.state", stateWords(alarm)),
      `${alarm.active ? "Raised" : "Cleared"} ${briefStamp(alarm.since)}`,
    ),
    alarm.active && html("p", alarm.message),
  );
}

/** Cleared alarms that nobody has acknowledged fold away, so that they cannot bury live ones. */
function alarmPanel() {
  const [list, summary, rest] = [html("ul.alarms"), html("summary"), html("ul.alarms")];
  const folded = html("details", summary, rest);
  const more = html("p.more", { hidden: "" });
  const rows = (site, alarms) => [
    alarms.slice(0, MOST_LISTED).map((alarm) => alarmRow(site, alarm)),
    alarms.length > MOST_LISTED && html("li.calm", `and ${alarms.length - MOST_LISTED} more`),
  ];
  return {
    root: html("section.card.alarm-panel", { "aria-label": "Alarms" }, list, more, folded),
    show(site, alarms) {
      const standing = alarms.filter((alarm) => alarm.state !== "returned");
      const cleared = alarms.filter((alarm) => alarm.state === "returned");
      fill(list, standing.length ? rows(site, standing) : html("li.calm", "No active alarms"));
      fill(more, `${plural(standing.length, "alarm")} in all: scroll for the rest`);
      more.hidden = list.scrollHeight <= list.clientHeight;
      fill(summary, `${plural(cleared.length, "cleared alarm")}, not acknowledged`);
      fill(rest, rows(site, cleared));
      folded.hidden = !cleared.length;
    },
  };
}

const alarmsOf = (site, ...owners) => site.alarms.filter((alarm) => owners.includes(alarm.owner));
