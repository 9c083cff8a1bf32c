// The function node: it frames readings and runs the published GRU on each area's last 11 frames.
// The text above the line that says "on message" runs once, at start.
const ort = global.get("ort");
const Float32Array = global.get("Float32Array"); // onnxruntime refuses the sandbox's own
const [LOOK_BACK, INPUTS, TAGS, CLASSES] = [11, 20, 13, 5];
const session = await ort.InferenceSession.create(env.get("GRAPH"), {
  intraOpNumThreads: 1,
  interOpNumThreads: 1,
});
const batched = env.get("BATCHED") === "1";
const areas = new Map();
const places = new Map();
let waiting = [];
let frames = 0;

async function infer(batch) {
  const windows = new Float32Array(LOOK_BACK * batch.length * INPUTS);
  batch.forEach(({ rows }, n) =>
    rows.forEach((row, t) => windows.set(row, (t * batch.length + n) * INPUTS)),
  );
  const window = new ort.Tensor("float32", windows, [LOOK_BACK, batch.length, INPUTS]);
  const { chances } = await session.run({ window });
  batch.forEach(({ area, time }, n) => {
    const own = chances.data.subarray(n * CLASSES, (n + 1) * CLASSES);
    const source = own.indexOf(Math.max(...own));
    if (source !== area.source) {
      area.source = source;
      const payload = { time: new Date(time), source };
      node.send({ topic: `plumewatch/bench/alarm/${area.name}/leak`, payload }, false);
    }
  });
  frames += batch.length;
}

function placeOf(tag) {
  const [name, slot] = tag.split("/");
  if (!areas.has(name)) {
    const rows = Array.from({ length: LOOK_BACK }, () => new Float32Array(INPUTS));
    areas.set(name, { name, rows, row: new Float32Array(INPUTS), count: 0, source: 0 });
  }
  places.set(tag, { area: areas.get(name), slot: Number(slot) });
  return places.get(tag);
}

function take(tag, value, time) {
  const { area, slot } = places.get(tag) ?? placeOf(tag);
  if (slot === TAGS - 1) area.row[slot + (Math.round(value / 45) % 8)] = 1;
  else area.row[slot] = value / 10;
  if (++area.count < TAGS) return;
  area.rows = [...area.rows.slice(1), area.row];
  area.row = new Float32Array(INPUTS);
  area.count = 0;
  const job = { area, time, rows: area.rows };
  if (!batched) infer([job]);
  else if (waiting.push(job) === 1) setTimeout(() => infer(waiting.splice(0)), 0);
}

context.set("take", take);
setInterval(() => node.send({ topic: "plumewatch/bench/status", payload: { frames } }), 1000);
// on message
const take = (node.take ??= context.get("take"));
const { payload } = msg;
if (payload.values) for (const { id, v, t } of payload.values) take(id, v, t);
else take(msg.topic.slice("plant/".length), payload.value, payload.time);
