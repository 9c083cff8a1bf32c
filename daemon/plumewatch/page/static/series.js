// Trends as the daemon packs them, made ready for charts and for the plan.

const unpacked = new WeakMap();

function unpack(series) {
  if (!unpacked.has(series)) {
    const values = new Float32Array(bytesOf(series.values));
    const times = [...new Float64Array(bytesOf(series.times))];
    const at = (row, column) => {
      const value = values[row * series.columns + column];
      return Number.isFinite(value) ? value : null;
    };
    const columns = Array.from({ length: series.columns }, (_, c) => times.map((_, r) => at(r, c)));
    unpacked.set(series, { times, columns, step: series.step_s });
  }
  return unpacked.get(series);
}

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return bytes.buffer;
}

/** The longest wait between two rows that is not an outage. */
const patienceOf = (view, trend) => Math.max(view.stale_s, 2 * trend.step);

/** The row of a column's latest value at a moment, or -1 if that value would be stale. */
function rowAt(times, column, moment, patience) {
  for (let row = times.findLastIndex((time) => time <= moment); row >= 0; row--) {
    if (moment - times[row] > patience) break;
    if (column[row] !== null) return row;
  }
  return -1;
}

/** uPlot breaks a line at null and carries it over undefined. An outage must show as a break. */
function withBreaks(times, columns, patience) {
  const data = [[], ...columns.map(() => [])];
  const heard = columns.map(() => -Infinity);
  for (const [row, time] of times.entries()) {
    if (time - times[row - 1] > patience) {
      data.forEach((column, n) => column.push(n ? null : times[row - 1] + patience / 2));
    }
    data[0].push(time);
    for (const [n, column] of columns.entries()) {
      if (column[row] !== null) heard[n] = time;
      data[n + 1].push(column[row] ?? (time - heard[n] > patience ? null : undefined));
    }
  }
  return data;
}

const largest = (values) =>
  values.reduce((most, value) => (value > most ? value : most), -Infinity);
