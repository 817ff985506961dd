/** A page that greets. Related to `cache`, it also counts its visits there. */
import { defineCharm, defineInterface, option } from "keelson/sdk";

const cache = defineInterface<{ url: string; token: string }>("http-cache");

const server = `
const { GREETING: greeting, CACHE_URL: cache, CACHE_TOKEN } = process.env;
const headers = { authorization: "Bearer " + CACHE_TOKEN };
async function visit() {
  const visits = Number(await (await fetch(cache + "/visits", { headers })).text()) + 1;
  const { ok } = await fetch(cache + "/visits", { method: "PUT", headers, body: String(visits) });
  return ok ? visits : null;
}
require("node:http").createServer(async (request, response) => {
  const visits = cache && request.url === "/" ? await visit().catch(() => null) : undefined;
  response.writeHead(200, { "content-type": "application/json" });
  response.end(JSON.stringify({ greeting, pod: process.env.HOSTNAME, cache, visits }));
}).listen(8080);
process.on("SIGTERM", () => process.exit());
`;

export default defineCharm({
  name: "web",
  platform: "kubernetes",
  options: { greeting: option.string("What the page says.", "hello") },
  endpoints: { cache: cache.requirer },
  actions: {
    visit: {
      description: "Ask for the page, through its Service.",
      async run({ host }) {
        const { status, body } = await host.request({ url: `http://${host.address}:8080/` });
        if (status !== 200) throw new Error(`the page does not answer: ${body}`);
        return JSON.parse(body);
      },
    },
  },

  async reconcile({ config, endpoints, secrets, workload }) {
    const { url, token: secret = "" } = endpoints.cache.relations[0]?.units[0]?.data ?? {};
    const token = secrets.read(secret)?.token;
    const container = {
      image: workload.baseImage,
      command: ["node", "/app/server.js"],
      files: { "/app/server.js": server },
      env: { GREETING: config.greeting, ...(url && token && { CACHE_URL: url, CACHE_TOKEN: token }) },
      ports: { http: 8080 },
      readyPath: "/ready",
    };
    return workload.apply({ containers: { web: container } });
  },
});
