import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { connect } from "node:net";
import { describeError, KeelsonError } from "../../basics/errors.ts";
import { kinds } from "../../clients/kubernetes/application-objects.ts";
import { type Access, collectionOf, Kubernetes } from "../../clients/kubernetes/client.ts";
import { annotations, type Namespace } from "../../clients/kubernetes/objects.ts";
import { request } from "../../host/http.ts";
import { providerOf } from "../../spec/provider.ts";
import type { Spec } from "../../spec/spec.ts";
import type { Home } from "../../system/home.ts";
import { ok, problem } from "../preflight.ts";
import type { ClusterHandle, ClusterRef, Finding, Proposal, Provider } from "../provider.ts";
import { readKubeconfig } from "./kubeconfig.ts";
import { checkPolicyRights } from "./policy-rights.ts";

const addressKey = "controller-address";

function noMachines(): never {
  throw new KeelsonError("refused", "an existing cluster has no machines of Keelson's");
}

/** This machine's own end of a connection to the API server. */
function addressTowards(server: string): Promise<string> {
  const { hostname, port } = new URL(server);
  return new Promise((resolve, reject) => {
    const socket = connect({ host: hostname, port: Number(port || 443), family: 4, timeout: 10_000 }, () => {
      resolve(socket.localAddress ?? "");
      socket.destroy();
    });
    socket.on("error", reject).on("timeout", () => socket.destroy(new Error(`${hostname} does not answer`)));
  });
}

/** A Kubernetes cluster of the user's, named by a kubeconfig. It is for operators only. */
export class ExistingProvider implements Provider {
  readonly architectureOf = noMachines;
  readonly start = noMachines;
  readonly power = noMachines;
  readonly spawn = noMachines;
  readonly destroy = noMachines;

  constructor(
    private readonly home: Home,
    /** If the controller has a public URL, pods use that and its standbys' URLs. */
    private readonly publicUrl?: string,
  ) {}

  async check(proposal?: Proposal): Promise<Finding[]> {
    if (!proposal) return [];
    try {
      const access = await this.kubernetes(proposal);
      return proposal.dryRun ? [] : await this.survey(proposal.spec, access);
    } catch (error) {
      const result = error instanceof KeelsonError && error.code !== "failed" ? "invalid" : "error";
      return [
        problem(
          "kubeconfig",
          result,
          describeError(error).replace(/\.$/, ""),
          "Check provider.kubeconfig and provider.context.",
        ),
      ];
    }
  }

  async fetch(): Promise<void> {
    // Its nodes are not Keelson's to supply.
  }

  /** The address is kept, as the operators know no other. The directory marks the namespace as this home's. */
  async prepare(cluster: ClusterHandle): Promise<string> {
    await mkdir(this.home.clusterDirectory(cluster.uuid), { recursive: true });
    if (this.publicUrl && !providerOf(cluster.spec, "existing").controllerAddress) return "127.0.0.1";
    const address = cluster.recall(addressKey) ?? (await this.addressFor(cluster.spec, await this.kubernetes(cluster)));
    await cluster.remember(addressKey, address);
    return address;
  }

  kubernetes({ spec }: Pick<ClusterRef, "spec">): Promise<Access> {
    const { kubeconfig, context } = providerOf(spec, "existing");
    return readKubeconfig(kubeconfig, context);
  }

  async tearDown(): Promise<void> {
    // The operators' objects have been removed, and it made nothing else.
  }

  private async addressFor(spec: Spec, { server }: Access): Promise<string> {
    return (
      providerOf(spec, "existing").controllerAddress ??
      (this.publicUrl ? new URL(this.publicUrl).hostname : addressTowards(server))
    );
  }

  private async survey(spec: Spec, access: Access): Promise<Finding[]> {
    const api = new Kubernetes({ request, watch: () => undefined }, access);
    const namespace = await api
      .get<Namespace>(`${collectionOf(kinds.namespace)}/${spec.name}`)
      .catch((error: Error) => {
        throw new Error(`cannot use ${access.server}: ${error.message}`);
      });
    const owner = namespace?.metadata.annotations?.[annotations.cluster];
    const address = await this.addressFor(spec, access);
    const refusal = await checkPolicyRights(api);
    return [
      refusal
        ? problem("policies", "invalid", refusal.problem, refusal.remedy)
        : ok("policies", "admission policies can keep the operators apart"),
      owner && !existsSync(this.home.clusterDirectory(owner))
        ? problem(
            "namespace",
            "invalid",
            `another Keelson cluster has the namespace ${spec.name}`,
            "Choose another name.",
          )
        : ok("namespace", `${access.server} answers, and operators will run in the namespace ${spec.name}`),
      address.startsWith("127.")
        ? problem(
            "address",
            "invalid",
            `pods cannot reach the controller at ${address}`,
            "Set provider.controllerAddress.",
          )
        : ok("address", `pods will reach the controller at ${address}`),
    ];
  }
}
