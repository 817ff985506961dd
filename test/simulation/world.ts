/** The real controller, store, API, agent and charms, with a fake clock, network, provider and machines. */
import { text } from "node:stream/consumers";
import { Connection } from "../../src/api/rpc/connection.ts";
import { KeelsonError } from "../../src/basics/errors.ts";
import { Controller } from "../../src/controller/controller.ts";
import { builtInCharms } from "../../src/engines/charms.ts";
import { confirmationsOf } from "../../src/model/plan/plan.ts";
import { RpcClient } from "../../src/rpc/client.ts";
import { Keyring } from "../../src/store/keyring.ts";
import { sqliteDatabase } from "../../src/store/sqlite.ts";
import { Store } from "../../src/store/store.ts";
import { sha256 } from "../../src/system/digest.ts";
import { contentOf, inMemory } from "../support/sqlite.ts";
import { WorldClock } from "./clock.ts";
import { FakeEtcd } from "./etcd.ts";
import { Faults, seeded } from "./faults.ts";
import { FakeKubernetes } from "./kubernetes.ts";
import { SimulatedMachine } from "./machine.ts";
import { FakeKeystone } from "./magnum/keystone.ts";
import { connectionPair } from "./network.ts";
import { Process } from "./process.ts";
import { Promises } from "./promises.ts";
import { charmBlobs } from "./user-charms.ts";
import { FakeWorkloads, operatorAuthority } from "./workloads.ts";

export const cluster = "sim";
export const controllerUrl = "https://192.0.2.1:17070";
export const storeKey = Buffer.alloc(32);

export class World {
  readonly clock = new WorldClock();
  readonly random: () => number;
  readonly faults: Faults;
  readonly machines = new Map<string, SimulatedMachine>();
  readonly etcd = new FakeEtcd(this);
  readonly kubernetes = new FakeKubernetes(this);
  readonly workloads = new FakeWorkloads(this);
  readonly keystone = new FakeKeystone();
  readonly promises = new Promises(this);
  readonly violations: string[] = [];
  readonly everLost = new Set();
  /** Artifact ids by their digest. */
  readonly programs = new Map();
  sqlite;
  mtu = 1500;
  certificateLifetime = 365 * 86_400_000;
  charms = builtInCharms;
  /** The provider's network for the cluster exists. */
  prepared = false;
  /** Set by a test, to see the store of each controller as that starts. */
  onStoreOpened?: (store: Store) => void;
  controller?: Controller;
  controllerProcess?: Process;
  private user?: RpcClient;
  private addresses = 1;
  private ticking = true;

  readonly provider = {
    check: async () => [],
    prepare: async () => {
      this.prepared = true;
      return "192.0.2.1";
    },
    architectureOf: async () => "amd64",
    start: async (_, { name }, { credentials }) => {
      if (!this.machines.has(name))
        this.machines.set(name, new SimulatedMachine(this, name, `192.0.2.${++this.addresses}`, credentials));
      const machine = this.machines.get(name);
      machine.powerOn();
      return { hostname: name.toUpperCase(), address: machine.address };
    },
    power: async (_, { name }) =>
      this.machines.has(name) ? (this.machines.get(name).powered ? "running" : "stopped") : "missing",
    stop: async (_, { name }) => this.machines.get(name)?.powerOff(),
    destroy: async (_, { name }) => {
      const machine = this.machines.get(name);
      if (!machine) return;
      this.promises.onDestroy(machine);
      machine.powerOff();
      this.machines.delete(name);
    },
    tearDown: async () => {
      for (const machine of this.machines.values()) machine.powerOff();
      this.machines.clear();
      this.workloads.clear();
      this.prepared = false;
    },
  };

  artifacts = {
    blobs: { has: () => true },
    source: async () => ({ source: "upstream", reason: "KEELSON_SOURCE is upstream", hint: "" }),
    fetch: async (ids) => {
      for (const id of ids) this.programs.set(sha256(id), id);
      return new Map(ids.map((id) => [id, { sha256: sha256(id), size: 1 }]));
    },
  };

  /** The cluster's own files in the home. A machine that fetches one gets its digest for its content. */
  readonly blobs = {
    held: new Set<string>(),
    addStream: async (content) => {
      const digest = sha256(await text(content));
      this.blobs.held.add(digest);
      return { sha256: digest, size: 1 };
    },
    remove: async (blob) => void this.blobs.held.delete(blob.sha256),
  };

  constructor(seed = 0, database?: Buffer) {
    this.sqlite = inMemory(database);
    this.random = seeded(seed);
    this.faults = new Faults(this.random);
    const tick = () => {
      this.kubernetes.tick();
      this.workloads.tick();
      this.promises.checkDisruption();
      for (const { name, lostAt } of this.state?.all("machine") ?? []) if (lostAt) this.everLost.add(name);
      if (this.ticking) this.clock.after(500, tick);
    };
    tick();
    this.clock.after(0, () => this.startController());
  }

  violate(message) {
    this.violations.push(message);
  }

  machineAt(address) {
    for (const machine of this.machines.values()) if (machine.address === address) return machine;
  }

  /** The cluster as the last controller to run had it. */
  get state() {
    return this.controller?.clusters.find(cluster);
  }

  get revision() {
    return this.sqlite.prepare("select value from revision").get().value;
  }

  /** Returns the store as the bytes of a SQLite file. */
  storeContent(): Buffer {
    return contentOf(this.sqlite);
  }

  async startController() {
    const process = new Process(this, () => this.clock.after(300, () => !process.held && this.startController()));
    const keyring = new Keyring(storeKey);
    const database = sqliteDatabase(this.sqlite);
    const store = await Store.open(database, keyring, process.clock);
    // The crash after a write comes once it is committed, and before anything in memory knows.
    store.write = process.guard({ write: store.write.bind(store) }, ["write"], 0, 1).write;
    this.onStoreOpened?.(store);
    const fail = (_, message) => this.violate(`the controller logged an error: ${message} ${JSON.stringify(_)}`);
    const provider = process.guard(this.provider, Object.keys(this.provider), 200, 5);
    const http = this.workloads.clientFor(() => process);
    const controller = new Controller({
      store,
      keyring,
      clock: process.clock,
      logger: { info() {}, warn() {}, error: fail },
      pki: {
        createAuthority: async (name) => ({ certificate: `${name}\n`, key: "key" }),
        sign: async (authority, publicKey, identity, _, notAfter) =>
          authority === operatorAuthority
            ? authority.certificate
            : `${JSON.stringify({ publicKey, identity, notAfter, issuer: authority.certificate })}\n`,
      },
      providers: { local: provider, ssh: provider, openstack: provider },
      gateway: { ca: "", open: async () => controllerUrl, close: async () => undefined },
      artifacts: process.guard(this.artifacts, ["fetch"], 200, 5),
      identity: { uuid: "controller", version: "1", authority: operatorAuthority, addresses: () => [] },
      http: { request: process.guard(http, ["request"], 2).request, stream: http.stream },
      charms: charmBlobs,
      clusterFiles: { remove: async () => undefined, blobsOf: () => this.blobs },
      certificateLifetime: this.certificateLifetime,
      identityService: (login) => this.keystone.serviceFor(login),
      newUuid: () => `uuid-${store.revision}`,
    });
    this.controller = controller;
    this.controllerProcess = process;
    controller.run(new AbortController().signal).catch((error) => this.violate(`the controller threw: ${error.stack}`));
  }

  /** The controller stays down until it is resumed. */
  async stopController() {
    this.controllerProcess.held = true;
    this.controllerProcess.kill();
    await this.clock.advance(1000);
  }

  /** Starts the controller again, on a database with this content. */
  async resumeController(database: Buffer) {
    this.sqlite.close();
    this.sqlite = inMemory(database);
    await this.clock.settle(this.startController());
  }

  async dial({ tag, password, model }, process?) {
    if (!this.controllerProcess?.alive) throw new KeelsonError("unavailable", "cannot reach the controller");
    const [near, far] = connectionPair(this, [process, this.controllerProcess]);
    new Connection(this.controller, { uuid: "controller", url: controllerUrl }, far, model);
    const client = new RpcClient(near);
    await client.call("Admin.Login", { "auth-tag": tag, credentials: password });
    return client;
  }

  /** A user's call. If the controller dies under it, it is made again unless `landed` says that it got through. */
  async call(method, params, landed = () => false) {
    for (;;) {
      try {
        return await this.clock.settle((await this.userConnection()).call(method, params));
      } catch (error) {
        if (error.code !== "unavailable") throw error;
        await this.clock.runUntil(() => this.controllerProcess?.alive, 10_000);
        if (landed()) return;
      }
    }
  }

  /** The user stays logged in for as long as the controller lives, as a command that waits does. */
  private async userConnection() {
    if (!this.user || this.user.closed.aborted) {
      const login = { tag: "user-admin", password: this.controller?.logins.ownerPassword };
      this.user = await this.clock.settle(this.dial(login));
    }
    return this.user;
  }

  /** As the command line does it: look at the plan, confirm what it lists, and commit. */
  async change(method, params, landed?) {
    for (;;) {
      const { changes } = await this.call(method, { ...params, dryRun: true });
      this.promises.onListed(changes);
      try {
        await this.call(method, { ...params, confirmed: confirmationsOf(changes) }, landed);
        return changes;
      } catch (error) {
        // A crash may have kept one of the two surveys from seeing what the other saw.
        if (error.code !== "needs-confirmation") throw error;
      }
    }
  }

  async status() {
    return (await this.call("Clusters.Status", { cluster })).status;
  }

  /** Waits until the status satisfies `isReached`, and returns it. */
  async until(isReached, limit = 1_800_000) {
    let status;
    for (
      const end = this.clock.now() + limit;
      this.clock.now() < end && this.violations.length === 0;
      await this.clock.advance(250)
    ) {
      status = await this.status();
      if (isReached(status)) return status;
    }
    if (this.violations.length > 0) throw new Error(this.violations[0]);
    const stuck = status.applications.flatMap(({ units }) => units).filter((unit) => unit.status !== "active");
    throw new Error(
      `never got there; ${status.state} ${status.message}:\n${stuck.map((unit) => `${unit.name} (${unit.life}) ${unit.status}: ${unit.message} ${unit.detail}`).join("\n")}`,
    );
  }

  ready() {
    return this.until(({ state }) => state === "ready");
  }

  async up(spec) {
    const changes = await this.change("Clusters.Apply", { spec: { name: cluster, ...spec } });
    await this.ready();
    return changes;
  }

  async down() {
    await this.change("Clusters.Destroy", { cluster }, () => this.state?.cluster.life !== "alive");
    await this.clock.runUntil(() => this.controllerProcess.alive && !this.state, 600_000);
  }

  close() {
    this.ticking = false;
    this.controllerProcess.held = true;
    this.sqlite.close();
  }
}
