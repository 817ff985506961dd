/** `kubernetes-cni`: each node provides it, and each network plug-in requires it as a subordinate. */
import { type Endpoint, type EndpointDefinition, type Relation, sha256 } from "../sdk/index.ts";
import { encodeBoolean, isTrue, membersOf, publishAll } from "./encoding.ts";

/** Where plug-ins put their files. */
export const pluginDirectory = "/etc/cni/net.d";

export interface CniConfig {
  readonly application: string;
  readonly cidr: string;
  /** A name in the plug-in directory. */
  readonly file: string;
}

const requiredKeys = ["cidr", "cni-conf-file"] as const;
const dataOf = (relation: Relation): Readonly<Record<string, string>> =>
  relation.members.find(({ life }) => life === "alive")?.data ?? {};

export class CniProvider {
  readonly name: string;
  /** Goal state: every plug-in application that is planned, with or without a unit, in order of name. */
  private readonly planned: readonly Relation[];

  constructor(private readonly endpoint: Endpoint) {
    this.name = endpoint.name;
    this.planned = endpoint.relations
      .filter(({ life }) => life === "alive")
      .sort((a, b) => (a.application < b.application ? -1 : 1));
  }

  get connected(): boolean {
    return membersOf(this.endpoint).length > 0;
  }

  get available(): boolean {
    return this.planned.length > 0 && this.configs().size === this.planned.length;
  }

  get configured(): boolean {
    return this.available && this.planned.every(({ ownData }) => ownData["configured-for"] === this.digest());
  }

  /** What keeps the network from being available, in words that follow "waiting for". */
  missing(): string {
    const lacks = this.planned.flatMap((relation) => {
      const keys = requiredKeys.filter((key) => !dataOf(relation)[key]);
      return keys.length > 0 ? [`${relation.application} to send ${keys.join(" and ")}`] : [];
    });
    return lacks.join(", and ") || "a network plug-in to be related";
  }

  /** The configs of the plug-ins that have sent both their keys, by application name. */
  configs(): Map<string, CniConfig> {
    const entries = this.planned.flatMap((relation): [string, CniConfig][] => {
      const { cidr, "cni-conf-file": file } = dataOf(relation);
      return cidr && file ? [[relation.application, { application: relation.application, cidr, file }]] : [];
    });
    return new Map(entries);
  }

  /** The config of the plug-in that is named as the default, or else of the first by name. */
  inForce(preferred: string): CniConfig | undefined {
    const configs = this.configs();
    const [first] = configs.values();
    if (preferred && first && !configs.has(preferred)) {
      this.endpoint.log.warn(`the default network "${preferred}" is not related, so ${first.application} is used`);
    }
    return configs.get(preferred) ?? first;
  }

  send({ isMaster, kubeconfig }: { isMaster: boolean; kubeconfig: string | undefined }): void {
    publishAll(this.endpoint, {
      is_master: encodeBoolean(isMaster),
      "kubeconfig-hash": kubeconfig && sha256(kubeconfig),
    });
  }

  /** Records that the node has reconciled against the plug-ins' data as it is now, and tells each whether it is in force. */
  markConfigured({ application }: CniConfig): void {
    for (const relation of this.endpoint.relations) {
      relation.publish({
        "configured-for": this.digest(),
        "in-force": encodeBoolean(relation.application === application),
      });
    }
  }

  private digest(): string {
    return sha256(
      JSON.stringify(this.planned.map((relation) => [relation.application, Object.entries(dataOf(relation)).sort()])),
    );
  }
}

export class CniRequirer {
  readonly name: string;
  readonly connected: boolean;
  readonly isMaster: boolean;
  /** The plug-in reloads when this digest changes. Its value means nothing else. */
  readonly kubeconfigHash: string;
  /** Whether this plug-in is the one in force. It is undefined until the node has chosen. */
  readonly inForce: boolean | undefined;

  constructor(private readonly endpoint: Endpoint) {
    const [node] = membersOf(endpoint);
    this.name = endpoint.name;
    this.connected = node !== undefined;
    this.isMaster = isTrue(node?.data.is_master);
    this.kubeconfigHash = node?.data["kubeconfig-hash"] ?? "";
    this.inForce = node?.data["in-force"] === undefined ? undefined : isTrue(node.data["in-force"]);
  }

  /** Call this once the file is in place. Its digest tells the node when to read it again. */
  announce({ cidr, file, content }: { cidr: string; file: string; content: string }): void {
    publishAll(this.endpoint, { cidr, "cni-conf-file": file, "cni-conf-hash": sha256(content) });
  }
}

const spell = (name: string, states: Readonly<Record<string, boolean>>): string[] =>
  Object.keys(states).flatMap((state) => (states[state] ? [`${name}.${state}`] : []));

const provider: EndpointDefinition<CniProvider> = {
  interface: "kubernetes-cni",
  role: "provider",
  bind: (endpoint) => new CniProvider(endpoint),
  flags: ({ name, connected, available, configured }) => spell(name, { connected, available, configured }),
};

const requirer: EndpointDefinition<CniRequirer> = {
  interface: "kubernetes-cni",
  role: "requirer",
  scope: "container",
  bind: (endpoint) => new CniRequirer(endpoint),
  flags: ({ name, connected, isMaster }) =>
    spell(name, { connected, "is-master": connected && isMaster, "is-worker": connected && !isMaster }),
};

export const kubernetesCni = { provider, requirer };
