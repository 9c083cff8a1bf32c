// Picks the view from the address, keeps it up to date, and says when that has stopped working.

const POLL_MS = 1000;

let page = { route: null, close() {} };
let heardAt = null;
let busy = false;
let again = false;

/** A gateway that watches one thing opens on it. */
function routeOf(site) {
  const [, kind, name] = location.hash.match(/^#\/(\w+)\/?(.*)/) ?? [];
  if (kind === "history") return [kind];
  if (kind === "area" || kind === "surrogate")
    return [kind, new URLSearchParams(`n=${name}`).get("n")];
  return site.kinds.size === 1 ? [...site.kinds][0].reverse() : ["overview"];
}

function missingPage(name) {
  const words = [
    `Nothing here is called “${name}”. `,
    html("a", { href: "#/" }, "See the overview"),
  ];
  return { root: html("p.card.remark", words), update() {}, close() {} };
}

function turnTo(site) {
  const [kind, name] = routeOf(site);
  const exists = name === undefined || site.kinds.get(name) === kind;
  const route = JSON.stringify([kind, name, exists]);
  if (route === page.route) return;
  const pages = {
    overview: overviewPage,
    history: historyPage,
    area: areaPage,
    surrogate: surrogatePage,
  };
  page.close();
  page = { route, ...(exists ? pages[kind] : missingPage)(name) };
  lens.zoom = null;
  document.querySelector("main").replaceChildren(page.root);
  scrollTo(0, 0);
  const [home, past] = document.querySelectorAll("nav a");
  home.ariaCurrent = kind === "overview" || (name && site.kinds.size === 1) ? "page" : null;
  past.ariaCurrent = kind === "history" ? "page" : null;
}

function siteOf(view) {
  const kinds = new Map([
    ...view.areas.map((name) => [name, "area"]),
    ...view.surrogates.map((name) => [name, "surrogate"]),
  ]);
  return { ...view, kinds, alarms: view.alarms.map(alarmOf).sort(byUrgency) };
}

function showHeader(site, status) {
  const calling = site.alarms.filter((alarm) => alarm.calling);
  const counts = PRIORITIES.map((priority) => {
    const count = calling.filter((alarm) => alarm.priority === priority).length;
    return (
      count &&
      html(
        "span",
        badge(priority),
        html("span.word", capital(priority)),
        html("b", `×${whole(count)}`),
      )
    );
  });
  const shelved = site.alarms.filter((alarm) => alarm.state === "shelved").length;
  const quiet = !calling.length && !shelved && html("span", "No active alarms");
  fill(byId("counts"), counts, shelved && html("span", `${shelved} shelved`), quiet);
  fill(byId("gateway"), site.gateway);
  fill(
    byId("problems"),
    status.problems.map((problem) => html("p.medium", badge("medium"), problem)),
  );
  const dropped = Object.entries(status.dropped ?? {}).filter(([, count]) => count);
  const tally = [
    `${plural(status.readings, "reading")} in ${plural(status.frames, "frame")}`,
    ...dropped.map(([reason, count]) => `${whole(count)} dropped as ${reason}`),
    `times in ${dateAndTime.resolvedOptions().timeZone}`,
  ];
  fill(byId("tally"), tally.join(" · "));
  const news = calling.length ? `(${calling.length}) ${headline(calling[0])} · ` : "";
  document.title = `${news}${site.gateway} · Plumewatch`;
}

function showLost(lost) {
  document.body.classList.toggle("lost", lost);
  byId("lost").hidden = !lost;
  if (!lost) return;
  const since = heardAt
    ? ` What you see is from ${briefStamp(heardAt)}, and alarms may have changed.`
    : "";
  fill(byId("lost"), html("b", "No contact with the daemon."), `${since} Trying again…`);
  fill(byId("counts"), html("span", "Alarms unknown"));
  document.title = "NO CONTACT · Plumewatch";
}

/** One at a time. What is asked for meanwhile follows at once. */
async function refresh() {
  again = busy;
  if (busy) return;
  busy = true;
  try {
    const [view, status] = await Promise.all([feed.site(), feed.status()]);
    const site = siteOf(view);
    showHeader(site, status);
    turnTo(site);
    await page.update(site);
    heardAt = Date.now() / 1000;
    showLost(false);
  } catch (error) {
    // A reload has just removed the place, and the next round says so.
    if (!(error instanceof NoSuchPlace)) showLost(feed.live);
    if (!(error instanceof NoSuchPlace || error instanceof NoContact)) reportError(error);
  }
  busy = false;
  if (again) refresh();
}

addEventListener("hashchange", refresh);
addEventListener("lens", refresh);
document.addEventListener("visibilitychange", refresh);
matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  page.route = null; // charts are painted, so they do not follow the style sheet
  refresh();
};
if (feed.live) {
  setInterval(() => busy || refresh(), POLL_MS);
  refresh();
} else {
  startPlayer();
}
