/** A store of values over HTTP, in one pod. Its operator keeps the token that it made on storage of its own. */
import { randomBytes } from "node:crypto";
import { defineCharm, defineInterface, option } from "keelson/sdk";

/** It tells its clients where it is, and which secret holds the token that it asks for. */
const cache = defineInterface<{ url: string; token: string }>("http-cache");

const server = `
const values = new Map();
const { TOKEN, ENTRIES } = process.env;
require("node:http").createServer(async (request, response) => {
  if (request.headers.authorization !== "Bearer " + TOKEN) return response.writeHead(401).end();
  if (request.method === "PUT") values.set(request.url, await require("node:stream/consumers").text(request));
  if (values.size > ENTRIES) values.delete(values.keys().next().value);
  response.writeHead(values.has(request.url) ? 200 : 404).end(values.get(request.url));
}).listen(6380);
process.on("SIGTERM", () => process.exit());
`;

const tokenPath = "/var/lib/charm/token";

export default defineCharm({
  name: "cache",
  platform: "kubernetes",
  operatorStorage: true,
  options: { entries: option.int("How many values it keeps.", 1000, 1, 1_000_000) },
  endpoints: { cache: cache.provider },

  async reconcile({ config, endpoints, host, secrets, workload }) {
    const token = host.read(tokenPath) ?? randomBytes(16).toString("hex");
    await host.file({ path: tokenPath, content: token, mode: 0o600 });
    const secret = secrets.keep("token", { token });
    for (const link of endpoints.cache.relations) {
      secrets.grant(secret, link);
      link.publish({ url: `http://${host.address}:6380`, token: secret });
    }
    const container = {
      image: workload.baseImage,
      command: ["node", "/app/server.js"],
      files: { "/app/server.js": server },
      env: { TOKEN: token, ENTRIES: `${config.entries}` },
      ports: { http: 6380 },
    };
    // Two pods would each have half of the values.
    return workload.apply({ containers: { cache: container }, scale: Math.min(1, workload.scale) });
  },
});
