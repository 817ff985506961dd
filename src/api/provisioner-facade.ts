import { ProvisionerFacade } from "../controller/operators/facade.ts";
import { denied } from "../model/commit.ts";
import type { Handlers, UserCall } from "./handlers.ts";

function facade({ controller, model = "", actor }: UserCall): ProvisionerFacade {
  const state = controller.deps.store.cluster(model);
  if (!state) throw denied();
  return new ProvisionerFacade(controller, state, actor);
}

export const provisionerHandlers: Handlers<"provisioner", UserCall> = {
  "CAASOperatorProvisioner.WatchApplications"(_, call) {
    const watcher = facade(call).watchApplications();
    const next = async (): Promise<object> => ({ "watcher-id": "", changes: await watcher.next() });
    const id = call.watchers.add({ facade: "StringsWatcher", next, stop: () => watcher.stop() });
    return { "watcher-id": id, changes: watcher.initial.length > 0 ? watcher.initial : undefined };
  },
  "CAASOperatorProvisioner.WatchAPIHostPorts"(_, call) {
    const watcher = facade(call).watchApiHostPorts();
    const next = (): Promise<object> => watcher.next().then(() => ({}));
    return { NotifyWatcherId: call.watchers.add({ facade: "NotifyWatcher", next, stop: () => watcher.stop() }) };
  },
  "CAASOperatorProvisioner.OperatorProvisioningInfo": ({ entities }, call) =>
    facade(call).operatorProvisioningInfo(entities),
  "CAASOperatorProvisioner.IssueOperatorCertificate": ({ entities }, call) =>
    facade(call).issueOperatorCertificate(entities),
  "CAASOperatorProvisioner.SetPasswords": ({ changes }, call) => facade(call).setPasswords(changes),
  "CAASOperatorProvisioner.Life": ({ entities }, call) => facade(call).life(entities),
  "CAASOperatorProvisioner.APIAddresses": (_, call) => ({ result: facade(call).apiAddresses() }),
  "CAASOperatorProvisioner.APIHostPorts": (_, call) => ({ servers: facade(call).apiHostPorts() }),
  "CAASOperatorProvisioner.ModelUUID": (_, call) => ({ result: facade(call).modelUuid }),
  "CAASOperatorProvisioner.CharmInfo": ({ url }, call) => facade(call).charmInfo(url),
  "CAASOperatorProvisioner.ApplicationCharmInfo": ({ tag }, call) => facade(call).applicationCharmInfo(tag),
};
