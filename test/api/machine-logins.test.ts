import { expect, test } from "vitest";
import { Logins } from "../../src/controller/identity/logins.ts";
import { Snapshot } from "../../src/model/state/state.ts";
import { Keyring } from "../../src/store/keyring.ts";

const keyring = new Keyring(Buffer.alloc(32));
const machine = { name: "control-1", number: 5, life: "alive" };
const state = new Snapshot();
state.apply([
  { kind: "cluster", id: "", value: { uuid: "uuid", life: "alive" } },
  { kind: "machine", id: machine.name, value: machine },
]);
const logins = new Logins({ keyring, store: { cluster: () => state } }, undefined);
const logIn = ({ tag, password }) => logins.authenticate(tag, password, "uuid");

test("a machine that the store has forgotten cannot log in as another that is given its number", async () => {
  await expect(logIn(logins.ofMachine("uuid", machine))).resolves.toMatchObject({ machine: "control-1" });
  await expect(logIn(logins.ofMachine("uuid", { name: "workers-3", number: 5 }))).rejects.toThrow("invalid entity");
});

test("a machine that an earlier Keelson made keeps its login", async () => {
  const password = keyring.derive("machine", "uuid", "machine-5");
  await expect(logIn({ tag: "machine-5", password })).resolves.toMatchObject({ machine: "control-1" });
});
