// The whole gateway: alarms, the plan that matters most, and a tile for each area and surrogate.

const FILTER_FROM = 13; // tiles

function overviewPage() {
  const [alarms, plan] = [alarmPanel(), planCard("")];
  const [tiles, tally] = [html("ul.tiles"), html("span.note")];
  const filter = html("input", {
    type: "search",
    placeholder: "Find by name",
    "aria-label": "Find by name",
  });
  filter.oninput = () => lens.choose({});
  const title = html("span");
  const root = html(
    "div.overview",
    alarms.root,
    plan.root,
    card("places", title, [tally, filter], tiles),
  );

  async function showPlan(site) {
    const urgent = site.alarms.find(
      (alarm) => alarm.calling && site.kinds.get(alarm.owner) === "area",
    );
    const name = urgent?.owner ?? (site.areas.length === 1 ? site.areas[0] : null);
    const view = name && (await feed.area(name, GLANCE_S));
    plan.root.hidden = !view;
    root.classList.toggle("with-plan", Boolean(view));
    if (!view) return;
    fill(plan.heading, placeLink(site, name));
    plan.show(view, situationOf(view, alarmsOf(site, name)));
  }

  return {
    root,
    async update(site) {
      const worst = new Map(
        site.alarms
          .filter((alarm) => alarm.active)
          .reverse()
          .map((alarm) => [alarm.owner, alarm]),
      );
      const unheard = new Set(site.unheard);
      const names = [...site.kinds.keys()];
      const found = names.filter((name) =>
        name.toLowerCase().includes(filter.value.trim().toLowerCase()),
      );
      const tileOf = (name) => tile(site.kinds.get(name), name, worst.get(name), unheard.has(name));
      fill(tiles, found.length ? found.map(tileOf) : html("li.note", "Nothing has that name."));
      fill(
        title,
        capital(
          [site.areas.length && "areas", site.surrogates.length && "surrogates"]
            .filter(Boolean)
            .join(" and ") || "areas",
        ),
      );
      const normal = names.filter((name) => !worst.has(name) && !unheard.has(name));
      fill(tally, `${whole(normal.length)} of ${whole(names.length)} normal`);
      filter.hidden = names.length < FILTER_FROM;
      root.classList.toggle("many", !filter.hidden);
      await showPlan(site); // first, since it sets the alarms' width
      alarms.show(site, site.alarms);
    },
    close: plan.close,
  };
}

function tile(kind, name, alarm, unheard) {
  const state = alarm ? headline(alarm) : unheard ? "No readings yet" : "Normal";
  const words = alarm?.state === "shelved" ? `Shelved: ${state}` : state;
  const look = alarm ? `abnormal.${toneOf(alarm)}` : unheard ? "unheard" : "";
  const link = { href: linkTo(kind, name), title: `${name}: ${words}` };
  const mark = alarm && badge(alarm.priority, toneOf(alarm));
  return html("li", html(`a.tile.${look}`, link, mark, html("b", name), html("span", words)));
}
