// Numbers, times and directions as people read them. Times are in the browser's zone.

const COMPASS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split(" ");
const CALM_M_S = 0.3;
const UNITS_OF_TIME = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
];

const seconds = (iso) => Date.parse(iso) / 1000;
const whole = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);

function number(value, figures = 3) {
  if (!Number.isFinite(value)) return "–";
  if (Math.abs(value) >= 1e9) return value.toExponential(1);
  return grouped(
    Math.abs(value) >= 10 ** figures ? Math.round(value) : +value.toPrecision(figures),
  );
}
const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 9 }).format;

/** Never 100 %: the model is not certain. */
function percent(chance) {
  if (chance === null) return "–";
  if (chance > 0.99) return ">99%";
  return chance < 0.01 ? "<1%" : `${Math.round(chance * 100)}%`;
}

function duration(span) {
  const [size, unit] = UNITS_OF_TIME.find(([size]) => span >= size && span % size === 0) ?? [
    1,
    "s",
  ];
  return `${span / size} ${unit}`;
}

const dateAndTime = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });
const stamp = (time) => dateAndTime.format(time * 1000);

/** Without the date if it is today's. */
function briefStamp(time) {
  const [date, hour] = stamp(time).split(" ");
  return stamp(Date.now() / 1000).startsWith(date) ? hour : `${date} ${hour}`;
}

const bearingOf = (east, north) => ((Math.atan2(-east, -north) * 180) / Math.PI + 360) % 360;

function windWords(wind) {
  if (!wind) return "No wind reading";
  if (wind.speed < CALM_M_S) return "Calm";
  const point = COMPASS[Math.round(wind.from / 22.5) % 16];
  return `Wind ${wind.speed.toFixed(1)} m/s from ${point} (${Math.round(wind.from) % 360}°)`;
}
