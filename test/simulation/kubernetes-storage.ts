/** A model of claims, PersistentVolumes and their controller, and of the data that users keep in `local` volumes. */
import assert from "node:assert/strict";
import { volumeDirectory } from "../../src/addons/local-storage/directories.ts";
import { applyPatch } from "../../src/basics/merge-patch.ts";
import { failure, ok } from "./api-answers.ts";

const protection = "kubernetes.io/pv-protection";
const selectedNode = "volume.kubernetes.io/selected-node";

const directoryOf = (claim) => `${volumeDirectory}/pvc-${claim.metadata.uid}`;

export class FakeStorage {
  /** By `namespace/name`. */
  claims = new Map();
  volumes = new Map();
  classes = new Map();
  /** The claims that have been written to, by uid. Each is `kept` until the test wipes it or a user lets it go. */
  private written = new Map();

  constructor(
    private readonly world,
    private readonly kubernetes,
  ) {}

  /** A claim whose first pod was placed on `node`, and which writes to it once it is bound. Returns its full name. */
  addClaim(name, node, { namespace = "default", application = undefined } = {}) {
    const annotations = { "volume.kubernetes.io/storage-provisioner": "keelson.io/local", [selectedNode]: node };
    const labels = application && { "keelson.io/application": application };
    this.claims.set(`${namespace}/${name}`, {
      metadata: { name, namespace, uid: this.kubernetes.newUid(), annotations, labels },
      spec: { storageClassName: "local", accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
      status: { phase: "Pending" },
    });
    this.kubernetes.changed("persistentvolumeclaims");
    return `${namespace}/${name}`;
  }

  /** As its user would. */
  deleteClaim(name) {
    this.written.delete(this.claims.get(name).metadata.uid);
    this.claims.delete(name);
    this.kubernetes.changed("persistentvolumeclaims");
  }

  phaseOf(name) {
    return this.claims.get(name)?.status.phase;
  }

  /** The machine whose disk has what was written to a claim. */
  holderOf(name) {
    const file = `${directoryOf(this.claims.get(name))}/data`;
    return [...this.world.machines.values()].find(({ system }) => system.files.has(file));
  }

  /** A fault: the claim's directory vanishes. Returns a function that brings it back. */
  wipe(name) {
    const claim = this.claims.get(name);
    const { files } = this.holderOf(name).system;
    const taken = [...files].filter(([path]) => path.startsWith(`${directoryOf(claim)}/`));
    for (const [path] of taken) files.delete(path);
    this.written.get(claim.metadata.uid).kept = false;
    return () => {
      for (const [path, content] of taken) files.set(path, content);
    };
  }

  /** A fault: every directory on a machine vanishes, as when a restore gives the old name to a new machine. */
  wipeMachine(machine) {
    for (const name of this.claims.keys()) if (this.holderOf(name)?.name === machine) this.wipe(name);
  }

  /** For a cluster that has settled, and whose nodes have had a pass since the last fault. */
  assertTruthful() {
    this.tick();
    for (const [name, { metadata, status }] of this.claims) {
      if (!this.written.has(metadata.uid)) continue;
      const hasData = this.holderOf(name) !== undefined;
      const problem = `the claim ${name} is ${status.phase}, and its data is ${hasData ? "there" : "gone"}`;
      assert.equal(status.phase, hasData ? "Bound" : "Lost", problem);
    }
  }

  /** A fake disk has only files, so a file named `.` stands for a directory. */
  run({ system }, [program, ...args]) {
    for (const path of args.filter((each) => each.startsWith(`${volumeDirectory}/`))) {
      if (program === "mkdir") system.files.set(`${path}/.`, "");
      if (program === "rmdir" && system.list(path).length === 1) system.files.delete(`${path}/.`);
    }
  }

  /** One step of the volume controller, and of the pods that use the claims. */
  tick() {
    for (const [name, claim] of this.claims) {
      const volume = this.volumes.get(`pvc-${claim.metadata.uid}`);
      if (volume) claim.spec.volumeName = volume.metadata.name;
      const unbound = claim.spec.volumeName ? "Lost" : "Pending";
      this.setPhase("persistentvolumeclaims", claim, volume ? "Bound" : unbound);
      if (volume) this.use(name, claim, volume);
      this.checkData(name, claim);
    }
    for (const volume of this.volumes.values()) {
      const { namespace, name, uid } = volume.spec.claimRef;
      const isBound = this.claims.get(`${namespace}/${name}`)?.metadata.uid === uid;
      this.setPhase("persistentvolumes", volume, isBound ? "Bound" : "Released");
      if (!isBound && volume.metadata.deletionTimestamp) this.dropFinalizers(volume, [protection]);
    }
  }

  private setPhase(collection, object, phase) {
    if (object.status.phase === phase) return;
    object.status.phase = phase;
    this.kubernetes.changed(collection);
  }

  /** A pod starts on any directory that is there. */
  private use(name, claim, volume) {
    const machine = this.world.machines.get(volume.metadata.annotations["keelson.io/node"]);
    const directory = directoryOf(claim);
    if (!machine?.runs("kubelet") || machine.system.list(directory).length === 0) return;
    if (machine.system.files.has(`${directory}/data`)) return;
    if (this.written.has(claim.metadata.uid)) this.world.violate(`the claim ${name} was replaced by an empty copy`);
    machine.system.files.set(`${directory}/data`, name);
    this.written.set(claim.metadata.uid, { kept: true });
  }

  private checkData(name, claim) {
    const record = this.written.get(claim.metadata.uid);
    if (!record?.kept || this.holderOf(name)) return;
    record.kept = false;
    if (!this.kubernetes.confirmed.has(name))
      this.world.violate(`the data of the claim ${name} was destroyed and never named`);
  }

  private dropFinalizers(volume, names) {
    const { metadata } = volume;
    metadata.finalizers = metadata.finalizers.filter((name) => !names.includes(name));
    if (!metadata.deletionTimestamp || metadata.finalizers.length > 0) return;
    this.volumes.delete(metadata.name);
    this.kubernetes.changed("persistentvolumes");
  }

  /** Nothing, for a path that is not about storage. */
  answer(method, path, sent) {
    const [, namespace, collection, name] =
      /(?:\/namespaces\/([^/]+))?\/(persistentvolumeclaims|persistentvolumes|storageclasses)(?:\/([^/]+))?$/.exec(
        path,
      ) ?? [];
    if (collection === "persistentvolumeclaims") return this.answerClaims(method, namespace, name, sent);
    if (collection === "persistentvolumes") return this.answerVolumes(method, name, sent);
    if (collection !== "storageclasses") return;
    if (method === "POST") this.classes.set(sent.metadata.name, sent);
    return ok({ items: [...this.classes.values()] });
  }

  private answerClaims(method, namespace, name, sent) {
    if (!name)
      return ok({
        items: [...this.claims.values()].filter(({ metadata }) => !namespace || metadata.namespace === namespace),
      });
    const key = `${namespace}/${name}`;
    const claim = this.claims.get(key);
    if (!claim) return failure(404, "not found");
    if (method === "PATCH") this.claims.set(key, applyPatch(claim, sent));
    if (method === "DELETE") {
      if (!this.kubernetes.confirmed.has(key)) this.world.violate(`the claim ${key} was made anew, and nobody agreed`);
      this.deleteClaim(key);
    }
    return ok(claim);
  }

  private answerVolumes(method, name, sent) {
    if (method === "GET") return ok({ items: [...this.volumes.values()] });
    const volume = this.volumes.get(name ?? sent.metadata.name);
    if (method === "POST") {
      if (volume) return failure(409, "already exists");
      const metadata = { ...sent.metadata, finalizers: [...sent.metadata.finalizers, protection] };
      this.volumes.set(metadata.name, { ...sent, metadata, status: { phase: "Pending" } });
      this.kubernetes.changed("persistentvolumes");
      return ok();
    }
    if (!volume) return failure(404, "not found");
    if (method === "DELETE") volume.metadata.deletionTimestamp = new Date(this.world.clock.now()).toISOString();
    this.dropFinalizers(volume, sent?.metadata["$deleteFromPrimitiveList/finalizers"] ?? []);
    return ok();
  }
}
