#!/usr/bin/env node
// Writes through the Node.js client that CLIENT names.
const { setTimeout: sleep } = require("node:timers/promises");

const { CLIENT: key, GROUP: name, MONITORS, INTERVAL_MS } = process.env;
const monitorPassword = process.env.MONITOR_PASSWORD || undefined;
const nodePassword = process.env.NODE_PASSWORD || undefined;
const monitors = MONITORS.split(",").map((addr) => {
  const [host, port] = addr.split(":");
  return { host, port: Number(port) };
});

const report = (error) => console.log("error", Date.now(), String(error));

const clients = {
  async ioredis() {
    console.log("version", require("ioredis/package.json").version);
    const Redis = require("ioredis");
    const client = new Redis({ name, sentinels: monitors, sentinelPassword: monitorPassword, password: nodePassword });
    client.on("error", report);
    return (value) => client.sadd(key, value);
  },

  async "node-redis"() {
    console.log("version", require("redis/package.json").version);
    const client = require("redis").createSentinel({
      name,
      sentinelRootNodes: monitors,
      sentinelClientOptions: { password: monitorPassword },
      nodeClientOptions: { password: nodePassword },
    });
    client.on("error", report);
    await client.connect();
    return (value) => client.sAdd(key, value);
  },
};

clients[key]().then(async (add) => {
  for (let value = 0; ; value++) {
    await add(String(value)).then(() => console.log("ack", Date.now(), value), report);
    await sleep(Number(INTERVAL_MS));
  }
});
