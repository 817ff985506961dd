import { localApiServer } from "../../../clients/kubernetes/kubeconfig.ts";
import { containerRuntime } from "../../../interfaces/container-runtime.ts";
import { derivedToken } from "../../../interfaces/kube-control/terms.ts";
import { kubeControl } from "../../../interfaces/kube-control.ts";
import { kubernetesCni } from "../../../interfaces/kubernetes-cni.ts";
import { blocked, type Charm, defineCharm, terminated, waiting } from "../../../sdk/index.ts";
import { vacate } from "../../machine/disruption.ts";
import { hasGpu } from "../../machine/machine-facts.ts";
import { type Duty, optionsOfDuties } from "../node/duty.ts";
import { runNode } from "../node/node.ts";
import { nodeOptions, nodeSettings } from "../node/options.ts";
import { resolversOf } from "../node/resolvers.ts";
import { runApiProxy } from "./api-proxy.ts";

/** `duties` are the add-ons' parts in each node's pass. */
export const defineWorker = (duties: readonly Duty[]): Charm =>
  defineCharm({
    name: "kubernetes-worker",
    options: { ...nodeOptions, ...nodeSettings, ...optionsOfDuties(duties) },
    endpoints: {
      "kube-control": kubeControl.requirer,
      cni: kubernetesCni.provider,
      "container-runtime": containerRuntime.provider,
    },

    async reconcile(context) {
      const { cluster, config, endpoints, host } = context;
      const control = endpoints["kube-control"];
      control.requestCredentials(host.nodeName);
      control.reportGpu(hasGpu(host, config.gpu));
      const { ca, caPath } = await host.certificate("kubelet");

      const refusal = control.refusal();
      if (refusal) return blocked(`the control plane refused its request: ${refusal}`);
      const servers = control.apiEndpoints();
      const tokens = control.credentials();
      await host.package("haproxy");
      // HAProxy may miss a reload that comes as it starts, so it is not started ahead of its token.
      if (tokens && servers.length > 0) {
        await runApiProxy(host, { endpoints: servers, ca, caPath, token: tokens.client });
        control.reportCheckWithToken();
      }
      const dns = control.dns();
      // In a rotation the new tokens are awaited, so that one restart takes them and the new certificate.
      if (!tokens || tokens.epoch < cluster.epoch) return waiting("credentials", { on: control });
      if (servers.length === 0) return waiting("an API server", { on: control });
      if (!dns) return waiting("the DNS settings", { on: control });

      const server = localApiServer;
      return runNode(context, {
        isMaster: false,
        hasRoles: control.isServing,
        version: control.allowedVersion(config.version),
        dns,
        kubelet: { server, ca, token: tokens.kubelet },
        proxy: { server, ca, token: tokens.proxy },
        client: { server, ca, token: tokens.client },
        accessAs: async (identity) => ({ server, ca, token: derivedToken(tokens, identity) }),
        leader: control,
        duties,
        onRunning() {
          control.reportInUse(tokens);
          control.reportResolvers(resolversOf(host));
        },
      });
    },

    async remove({ config, endpoints, host }) {
      const control = endpoints["kube-control"];
      // With no credentials its kubelet never ran a pod.
      if (control.credentials()) vacate(host, control, "leave", config["drain-timeout"]);
      return terminated();
    },
  });
