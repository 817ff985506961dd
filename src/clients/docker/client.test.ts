import { expect, test } from "vitest";
import { Docker, daemonAt } from "./client.ts";

function daemon(ping) {
  const paths = [];
  const note = ({ url }) => paths.push(new URL(url).pathname);
  const request = async (spec) => {
    note(spec);
    return spec.url.endsWith("/_ping") ? ping() : { status: 200, body: "{}" };
  };
  return { paths, api: new Docker({ request, watch: note }, daemonAt("/docker.sock")) };
}

const pong = (version) => ({ status: 200, body: "OK", headers: { "api-version": version } });

test("every call names the version of the API that the daemon has, which is asked for once", async () => {
  const { api, paths } = daemon(() => pong("1.52"));
  await Promise.all([api.nodes(), api.swarm()]);
  await api.watch({ type: ["node"] });
  expect(paths).toEqual(["/_ping", "/v1.52/nodes", "/v1.52/swarm", "/v1.52/events"]);
});

test("a daemon that was down is asked again", async () => {
  const answers = [{ status: 0, body: "connection refused" }, pong("1.41")];
  const { api, paths } = daemon(() => answers.shift());
  await expect(api.nodes()).rejects.toMatchObject({ status: 0, message: "connection refused" });
  await api.nodes();
  expect(paths).toEqual(["/_ping", "/_ping", "/v1.41/nodes"]);
});

test("what is no version stays out of the path", async () => {
  const { api, paths } = daemon(() => pong("../../swarm/leave?"));
  await api.nodes();
  expect(paths).toEqual(["/_ping", "/nodes"]);
});
