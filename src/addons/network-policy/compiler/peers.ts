/** Resolves the peers and the named ports of rules. Rules that say the same share one set. */
import type { LabelSelector } from "kubernetes-types/meta/v1.js";
import type { NetworkPolicyPeer } from "kubernetes-types/networking/v1.js";
import { Numbering } from "./numbering.ts";
import type { Namespace, Pod } from "./objects.ts";
import { merged, type Range, rangesOfBlock } from "./ranges.ts";
import type { Listener } from "./ruleset.ts";
import { LabelIndex, type Selection } from "./selectors.ts";

/** A pod, with the address that this node believes it to have. */
export interface Endpoint {
  readonly pod: Pod;
  readonly address: number;
}

export class Peers {
  readonly addressSets = new Numbering<readonly Range[]>();
  readonly listenerSets = new Numbering<readonly Listener[]>();
  /** In the order of their addresses, which leaves little to sort for each set. */
  private readonly endpoints: readonly Endpoint[];
  private readonly podLabels: LabelIndex;
  private readonly namespaceLabels: LabelIndex;
  /** The endpoints in a namespace, or in those that a selector selects, by the JSON of the name or the selector. */
  private readonly scopes = new Map<string, Selection>();

  constructor(
    private readonly local: readonly Endpoint[],
    remote: readonly Endpoint[],
    private readonly namespaces: readonly Namespace[],
  ) {
    this.endpoints = [...local, ...remote].sort((a, b) => a.address - b.address);
    this.podLabels = new LabelIndex(this.endpoints.map(({ pod }) => pod));
    this.namespaceLabels = new LabelIndex(namespaces);
  }

  /** Returns the index of the set that has all the peers of a rule of a policy in this namespace. */
  addressesOf(peers: readonly NetworkPolicyPeer[], namespace: string): number {
    const isRelative = peers.some(({ podSelector, namespaceSelector }) => podSelector && !namespaceSelector);
    const key = JSON.stringify([isRelative && namespace, peers]);
    return this.addressSets.indexOf(key, () => merged(peers.flatMap((peer) => this.rangesOf(peer, namespace))));
  }

  /** Returns the index of the set that has each pod's port of this name. Ingress needs only this node's pods. */
  listenersOf(name: string, protocol: string, onlyLocal: boolean): number {
    return this.listenerSets.indexOf(JSON.stringify([name, protocol, onlyLocal]), () =>
      (onlyLocal ? this.local : this.endpoints).flatMap(({ pod, address }) =>
        pod.ports
          .filter((port) => port.name === name && port.protocol === protocol)
          .map(({ port }) => ({ address, protocol, port })),
      ),
    );
  }

  private rangesOf({ ipBlock, podSelector, namespaceSelector }: NetworkPolicyPeer, namespace: string): Range[] {
    if (ipBlock) return rangesOfBlock(ipBlock);
    // This would be a kind of peer that a later Kubernetes has added.
    if (!podSelector && !namespaceSelector) return [];
    const selection = this.podLabels.select(podSelector ?? {}, this.scopeOf(namespaceSelector ?? namespace));
    const ranges: [number, number][] = [];
    let open: [number, number] | undefined;
    for (let index = selection.indexOf(1); index >= 0 && index < selection.length; index++) {
      const address = selection[index] ? this.endpoints[index]?.address : undefined;
      if (address === undefined) continue;
      if (open?.[1] === address - 1) {
        open[1] = address;
      } else {
        open = [address, address];
        ranges.push(open);
      }
    }
    return ranges;
  }

  private scopeOf(namespaces: LabelSelector | string): Selection {
    const key = JSON.stringify(namespaces);
    let scope = this.scopes.get(key);
    if (!scope) {
      const names = new Set(typeof namespaces === "string" ? [namespaces] : this.namesOf(namespaces));
      scope = new Uint8Array(this.endpoints.map(({ pod }) => (names.has(pod.namespace) ? 1 : 0)));
      this.scopes.set(key, scope);
    }
    return scope;
  }

  private namesOf(selector: LabelSelector): string[] {
    const selection = this.namespaceLabels.select(selector);
    return this.namespaces.filter((_, index) => selection[index]).map(({ name }) => name);
  }
}
