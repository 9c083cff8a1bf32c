// Moves through a recording.

/** It opens on the most urgent alarm, and among leaks on the first that has a name. */
function openingMoment() {
  const raised = feed.events.map(alarmOf).filter((alarm) => alarm.active);
  const telling = (alarm) => (alarm.source ? 0 : 1);
  raised.sort((a, b) => telling(a) - telling(b) || rankOf(a) - rankOf(b));
  return raised[0]?.time ?? recorded.end;
}

function startPlayer() {
  const times = feed.events.map((event) => event.time);
  const [min, max] = [
    Math.min(recorded.start, times[0] ?? Infinity),
    Math.max(recorded.end, times.at(-1) ?? 0),
  ];
  const slider = html("input", { type: "range", min, max, step: "any", "aria-label": "Moment" });
  const clock = html("time");
  const earlier = () => times.findLast((time) => time < lens.moment);
  const later = () => times.find((time) => time > lens.moment);
  const button = (label, text, find) =>
    html(
      "button",
      { "aria-label": label, title: label, onclick: () => lens.choose({ moment: find() }) },
      text,
    );
  const [back, forward] = [
    button("Previous event", "‹", earlier),
    button("Next event", "›", later),
  ];
  slider.oninput = () => lens.choose({ moment: slider.valueAsNumber });
  addEventListener("lens", () => {
    slider.value = lens.moment;
    fill(clock, stamp(lens.moment));
    back.disabled = earlier() === undefined;
    forward.disabled = later() === undefined;
  });
  byId("player").append(
    html("span.title", `Replay of ${recorded.title}`),
    slider,
    back,
    forward,
    clock,
  );
  byId("player").hidden = false;
  lens.choose({ moment: openingMoment() });
}
