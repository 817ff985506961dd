/**
 * Users' charms for the simulation. Each stays active whatever it lacks, and says in its status message what it sees,
 * so that a check can hold that against the spec.
 */
import { charmMetaSchema } from "../../src/model/charm-meta/charm-meta.ts";
import { describeCharm } from "../../src/sdk/describe.ts";
import { active, defineCharm, defineInterface, option } from "../../src/sdk/public.ts";
import { sha256 } from "../../src/system/digest.ts";

const keys = defineInterface("keys");

/** A TypeScript charm on machines, with a service, peers, and a secret that it grants. */
const vault = defineCharm({
  name: "vault",
  options: { word: option.string("The password.", "first") },
  endpoints: { keys: keys.provider, ring: defineInterface("ring").peer },
  async reconcile({ config, endpoints, host, secrets, unit }) {
    await host.service({
      name: "vault",
      description: "The vault",
      command: ["/usr/bin/vault", "/etc/vault.conf"],
      files: [{ path: "/etc/vault.conf", content: config.word }],
    });
    if (unit.leader) {
      const id = secrets.keep("password", { password: config.word });
      for (const link of endpoints.keys.relations) {
        secrets.grant(id, link);
        link.publishApplication({ secret: id });
      }
    }
    return active(`${endpoints.ring.relations[0].units.length} peers`);
  },
});

/** A Kubernetes charm with a claim for its operator and one for each pod. */
const shop = defineCharm({
  name: "shop",
  platform: "kubernetes",
  operatorStorage: true,
  options: { word: option.string("What it sells.", "first") },
  endpoints: { keys: keys.requirer },
  async reconcile({ config, endpoints, secrets, workload }) {
    const id = endpoints.keys.relations[0]?.applicationData.secret;
    const password = (id && secrets.read(id)?.password) ?? "none";
    const main = { image: workload.baseImage, env: { WORD: config.word, PASSWORD: password }, ports: { http: 80 } };
    const status = await workload.apply({ containers: { main }, storage: { data: { size: "1Gi" } } });
    return status.kind === "active" ? active(`${config.word} ${password}`) : status;
  },
});

/** Every hook of a Juju charm that reads the vault's secret, and passes its option on through leader settings. */
async function tell(tool) {
  if (await tool("is-leader")) {
    const word = await tool("config-get", "word");
    await tool("leader-set", `word=${word}`);
    await tool("status-set", "--application", "active", `says ${word}`);
  }
  const [relation] = await tool("relation-ids", "keys");
  const id = relation && (await tool("relation-get", "-r", relation, "--app", "secret", "vault"));
  const password = id ? await tool("secret-get", id, "password", "--refresh").catch(() => "none") : "none";
  await tool("secret-get", "--label=own").catch(() => tool("secret-add", "--owner=unit", "--label=own", "pin=1234"));
  await tool("status-set", "active", `${await tool("leader-get", "word")} ${password}`);
}

/** Every hook of a Juju charm that adds stores until it has as many as its option says. */
async function hoard(tool) {
  const lacking = (await tool("config-get", "racks")) - (await tool("storage-list", "racks")).length;
  if (lacking > 0) await tool("storage-add", `racks=${lacking}`);
  for (const id of await tool("storage-list")) await tool("storage-get", "-s", id, "location");
  await tool("status-set", "active", "hoarding");
}

const sdkCharm = (code) => ({ code, meta: JSON.parse(JSON.stringify(describeCharm(code))) });
const jujuCharm = (hook, meta) => ({ hook, meta: { kind: "juju", options: {}, actions: {}, ...meta } });

export const userCharms = {
  vault: sdkCharm(vault),
  shop: sdkCharm(shop),
  teller: jujuCharm(tell, {
    name: "teller",
    options: { word: { type: "string", default: "first" } },
    endpoints: { keys: { interface: "keys", role: "requirer" }, ring: { interface: "ring", role: "peer" } },
  }),
  hoarder: jujuCharm(hoard, {
    name: "hoarder",
    options: { racks: { type: "int", default: 0 } },
    endpoints: {},
    storage: {
      data: { type: "filesystem", min: 1, max: 1, location: "/srv/data" },
      racks: { type: "filesystem", min: 0, max: 3 },
    },
  }),
  /** A subordinate that does nothing, and so sets no status. */
  probe: jujuCharm(async () => undefined, {
    name: "probe",
    subordinate: true,
    endpoints: { host: { interface: "juju-info", role: "requirer", scope: "container" } },
  }),
};

/** Each revision of a charm has the same code, under a digest of its own. */
export const revisions = [0, 1];
export const digestOf = (name, revision = 0) => sha256(`${name} ${revision}`);

export const charmWith = (digest) =>
  Object.values(userCharms).find(({ meta }) => revisions.some((revision) => digestOf(meta.name, revision) === digest));

/** In place of the controller's archives. */
export const charmBlobs = {
  read: async (digest) => ({ blob: { sha256: digest, size: 1 }, meta: charmMetaSchema.parse(charmWith(digest).meta) }),
  sweep: async () => undefined,
};
