/** `CAASOperatorProvisioner` for one cluster. The API serves it, and the worker calls it directly. */
import { isIPv4 } from "node:net";
import { KeelsonError, messageOf } from "../basics/errors.ts";
import { applicationName } from "../basics/names.ts";
import { denied } from "../model/commits/commit.ts";
import { machinesOf } from "../model/plan/lifecycle.ts";
import type { Application, Life } from "../model/state/entities.ts";
import type { State } from "../model/state/state.ts";
import { type CharmInfo, charmInfo, charmUrlOf } from "../model/views/charm-info.ts";
import { relayPort } from "../model/views/placement.ts";
import { generateKey } from "../pki/keys.ts";
import { providerTraits } from "../providers/traits.ts";
import { toItemError } from "../rpc/envelope.ts";
import type { HostPort, OperatorCertificate, ProvisioningInfo, Results } from "../rpc/provisioner-methods.ts";
import { baseImage, imageDetails, operatorImage, parseRepository, type Repository } from "../spec/operator-images.ts";
import { controlGroupOf } from "../spec/rules.ts";
import { sha256 } from "../system/digest.ts";
import type { FacadeNeeds, KeyWatcher } from "./needs.ts";
import { needsStorage, storageFor } from "./storage.ts";

type Entities = readonly { readonly tag: string }[];

const shortestPassword = 24;

/** One bad item fails alone. */
export async function bulk<Item, T>(items: readonly Item[], each: (item: Item) => T | Promise<T>): Promise<Results<T>> {
  const results = [];
  for (const item of items) {
    try {
      results.push(await each(item));
    } catch (error) {
      results.push({
        error: toItemError(error instanceof KeelsonError ? error : new KeelsonError("failed", messageOf(error))),
      });
    }
  }
  return { results } as Results<T>;
}

export function hostPortOf(address: string): HostPort {
  const { hostname: value, port } = new URL(`tcp://${address}`);
  return {
    value,
    port: Number(port),
    type: isIPv4(value) ? "ipv4" : "hostname",
    scope: value.startsWith("127.") ? "local-machine" : "local-cloud",
  };
}

export class ProvisionerFacade {
  readonly modelUuid: string;

  constructor(
    private readonly controller: FacadeNeeds,
    private readonly state: State,
    private readonly actor: string,
  ) {
    this.modelUuid = state.cluster.uuid;
  }

  /** The user's applications, as each comes, dies and goes. */
  watchApplications(): KeyWatcher {
    const lives = (): [string, Life][] =>
      this.state.all("application").flatMap(({ name, life, guest }) => (guest ? [[name, life]] : []));
    return this.controller.signals.watch(this.modelUuid, () => new Map(lives()));
  }

  watchApiHostPorts(): KeyWatcher {
    return this.controller.signals.watch(this.modelUuid, () => new Map([["", this.addresses().join()]]));
  }

  apiAddresses(): string[] {
    const addresses = this.addresses();
    if (addresses.length === 0)
      throw new KeelsonError("unavailable", "getting api addresses: pods have no way to the controller yet");
    return addresses;
  }

  apiHostPorts(): HostPort[][] {
    return [this.apiAddresses().map(hostPortOf)];
  }

  life(entities: Entities): Promise<Results<{ life: Life }>> {
    return bulk(entities, ({ tag }) => ({ life: this.application(tag, denied()).life }));
  }

  operatorProvisioningInfo(entities: Entities): Promise<Results<ProvisioningInfo>> {
    const { version, uuid } = this.controller.deps.identity;
    const { name, spec } = this.state.cluster;
    if (!version) throw new KeelsonError("invalid", `agent version is missing in model config "${name}"`);
    const repository = this.repository();
    const tags = { ...spec.operators?.resourceTags, "juju-model-uuid": this.modelUuid, "juju-controller-uuid": uuid };
    const common = {
      "image-details": imageDetails(repository, operatorImage(repository, version)),
      "base-image-details": imageDetails(repository, baseImage(repository)),
      version,
      "api-addresses": this.apiAddresses(),
      tags,
    };
    return bulk(entities, ({ tag }) => {
      const { name } = this.application(tag);
      const meta = this.state.get("charm", name)?.meta;
      if (!meta || !needsStorage(meta)) return common;
      return { ...common, "charm-storage": { ...storageFor(spec, spec.applications?.[name]?.storagePool), tags } };
    });
  }

  issueOperatorCertificate(entities: Entities): Promise<Results<OperatorCertificate>> {
    const { pki, clock, identity, certificateLifetime } = this.controller.deps;
    return bulk(entities, async ({ tag }) => {
      const { name } = this.application(tag);
      const key = generateKey();
      const now = clock.now();
      const subject = { commonName: name, organization: "Keelson", usages: ["server"], names: [name] } as const;
      const leaf = await pki.sign(identity.authority, key.publicKey, subject, now, now + certificateLifetime);
      const ca = identity.authority.certificate;
      return { "ca-cert": ca, cert: leaf + ca, "private-key": key.privateKey };
    });
  }

  setPasswords(changes: readonly { tag: string; password: string }[]): Promise<Results<object>> {
    return bulk(changes, ({ tag, password }) =>
      this.controller.deps.store.transact(this.modelUuid, this.actor, (draft) => {
        const { name, life } = this.application(tag, denied());
        const bytes = Buffer.byteLength(password);
        if (bytes < shortestPassword)
          throw new KeelsonError("failed", `password is only ${bytes} bytes long, and is not a valid Agent password`);
        if (life === "dead") throw new KeelsonError("refused", `application "${name}" is dead`);
        draft.put("password", name, { hash: sha256(password) });
        return {};
      }),
    );
  }

  charmInfo(url: string): CharmInfo {
    const charm = this.state.all("charm").find((each) => charmUrlOf(each) === url);
    if (!charm) throw new KeelsonError("not-found", `charm ${JSON.stringify(url)} not found`);
    return charmInfo(charm);
  }

  applicationCharmInfo(tag: string): CharmInfo {
    return charmInfo(this.state.require("charm", this.application(tag).name));
  }

  private application(tag: string, ifMalformed?: KeelsonError): Application {
    const [, name = ""] = /^application-(.*)$/s.exec(tag) ?? [];
    if (!applicationName.test(name))
      throw ifMalformed ?? new KeelsonError("failed", `${JSON.stringify(tag)} is not a valid application tag`);
    return this.state.require("application", name);
  }

  private repository(): Repository {
    try {
      return parseRepository(this.state.cluster.spec.operators?.imageRepository);
    } catch (error) {
      throw new KeelsonError("invalid", `parsing caas-image-repo: ${messageOf(error)}`);
    }
  }

  /** Behind a tunnel, the control plane's agents stand for the controller. Every other agent relays too. */
  private addresses(): string[] {
    if (!this.state.exists) return [];
    const { spec } = this.state.cluster;
    const traits = providerTraits(spec.provider.type);
    if (traits.usesTunnels)
      return machinesOf(this.state, controlGroupOf(spec)).flatMap(({ node }) =>
        node ? `${node.address}:${relayPort}` : [],
      );
    const listening = this.controller.deps.identity.addresses();
    if (traits.prefersPublicAddresses?.(spec.provider) && listening.length > 0)
      return listening.map((url) => new URL(url).host);
    const url = this.controller.gateways.get(this.modelUuid);
    return url ? [new URL(url).host] : [];
  }
}
