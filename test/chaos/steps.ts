/**
 * The faults and edits. Each starts from three healthy members and destroys at most one copy of the data, so the
 * cluster must always come back by itself.
 */
import { expect } from "vitest";
import { cutOff, heal, spoil } from "../support/etcd.ts";
import { eventually } from "../support/site.ts";

const wipes = [
  "systemctl stop etcd; rm -rf /var/lib/etcd/data; systemctl start etcd",
  "systemctl stop etcd; rm -rf /var/lib/etcd/* /etc/keelson/etcd/bootstrap.env; systemctl start etcd",
  "rm -rf /var/lib/etcd/data",
];

const shell = ({ cluster, victim }, script) => cluster.on(victim, "sh", "-ec", script);
const kill = (turn, service) => shell(turn, `systemctl kill --signal=KILL ${service}`);
const power = ({ cluster }, verb, machine) => cluster.keelson(`local ${verb}`, machine);

/** Returns once the others have acknowledged writes that the victim has not seen. */
async function othersGoOn({ writer, others }) {
  const total = () => others.reduce((sum, { address }) => sum + writer.countAt(address), 0);
  const before = total();
  await eventually(() => expect(total()).toBeGreaterThan(before + 20));
}

/** The command may find the cluster failed for a moment, or outlast its patience. What counts is how it ends. */
async function edit({ cluster }, command, ...args) {
  const { code, stderr } = await cluster.site.try(command, cluster.name, ...args);
  expect(code, stderr).not.toBe(2);
}

export const steps = {
  "kill etcd": (turn) => kill(turn, "etcd"),

  "kill every etcd": ({ cluster, machines }) =>
    Promise.all(machines.map(({ name }) => kill({ cluster, victim: name }, "etcd"))),

  "kill an API server and its agent": (turn) => kill(turn, "kube-apiserver keelson-agent"),

  async "cut the power"(turn) {
    await power(turn, "stop", turn.victim);
    await othersGoOn(turn);
    await power(turn, "start", turn.victim);
  },

  async "cut the power of all"(turn) {
    await Promise.all(turn.machines.map(({ name }) => power(turn, "stop", name)));
    await Promise.all(turn.machines.map(({ name }) => power(turn, "start", name)));
  },

  async partition(turn) {
    await cutOff(turn.cluster, turn.victim);
    await othersGoOn(turn);
    await heal(turn.cluster, turn.victim);
  },

  wipe: (turn) => shell(turn, turn.pick(wipes)),

  async "wipe in a partition, with no agent"(turn) {
    await cutOff(turn.cluster, turn.victim);
    await shell(turn, `systemctl stop keelson-agent; ${turn.pick(wipes.slice(0, 2))}`);
    await othersGoOn(turn);
    await heal(turn.cluster, turn.victim);
    await shell(turn, "systemctl start keelson-agent");
  },

  async "wipe, and kill the controller"(turn) {
    await shell(turn, wipes[0]);
    await turn.cluster.site.killController();
  },

  corrupt: (turn) => shell(turn, `systemctl stop etcd; ${turn.pick(Object.values(spoil))}; systemctl start etcd`),

  replace: (turn) => edit(turn, "remove-machine", turn.victim, "--replace", "--yes"),

  async "cut the power, and replace by force"(turn) {
    await power(turn, "stop", turn.victim);
    await othersGoOn(turn);
    await edit(turn, "remove-machine", turn.victim, "--force", "--replace", "--yes");
  },

  async "force out another in a partition"(turn) {
    const { cluster, victim, others } = turn;
    await cutOff(cluster, victim);
    await othersGoOn(turn);
    const removal = ["remove-machine", cluster.name, others[0].name, "--force", "--replace", "--yes"];
    expect(await cluster.site.try(...removal)).toMatchObject({ code: 2, stderr: expect.stringContaining("quorum") });
    await heal(cluster, victim);
  },

  rotate: (turn) => edit(turn, "rotate"),
};
