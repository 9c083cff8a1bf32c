// Node-RED at its leanest: no editor, no HTTP nodes, no logging and no telemetry.
module.exports = {
  uiHost: "127.0.0.1",
  httpAdminRoot: false,
  httpNodeRoot: false,
  credentialSecret: false,
  telemetry: { enabled: false },
  logging: { console: { level: "error" } },
  runtimeSyncDelivery: true,
  functionGlobalContext: { ort: require("onnxruntime-node"), Float32Array },
};
