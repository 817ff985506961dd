import { expect, test } from "vitest";
import { active, defineCharm, defineInterface, option, waiting } from "../sdk/public.ts";
import { TestUnit } from "./public.ts";

const database = defineInterface("database");
const charm = defineCharm({
  name: "db",
  options: { password: option.string("The clients' password.", "first") },
  endpoints: { clients: database.provider },
  actions: { fail: { description: "Fails.", run: () => Promise.reject(new Error("as it should")) } },
  async reconcile({ config, endpoints, host, secrets, unit }) {
    if (!unit.leader) return waiting("the lead");
    await host.service({ name: "db", description: "A database", command: ["/bin/db"] });
    const login = secrets.keep("login", { password: config.password });
    for (const link of endpoints.clients.relations) link.publishApplication({ login });
    return active(secrets.read("secret:theirs")?.word);
  },
});

test("services, published data and secrets come out, and last from pass to pass", async () => {
  const unit = new TestUnit(charm);
  const relations = { clients: [{}] };
  expect(await unit.reconcile({ leader: false })).toMatchObject({ status: { kind: "waiting" }, services: [] });
  const first = await unit.reconcile({ relations, secrets: { "secret:theirs": { word: "read" } } });
  expect(first).toMatchObject({
    status: { message: "read" },
    services: ["db"],
    secrets: { login: { password: "first" } },
  });
  expect(first.relations.clients[0].applicationData.login).toMatch(/^secret:\w{20}$/);
  const second = await unit.reconcile({ relations, config: { password: "second" } });
  expect([second.relations, second.secrets]).toEqual([first.relations, { login: { password: "second" } }]);
  await expect(unit.runAction("fail")).rejects.toThrow("as it should");
});
