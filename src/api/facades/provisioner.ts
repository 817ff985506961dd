import { ProvisionerFacade } from "../../operators/facade.ts";
import type { provisionerMethods } from "../../rpc/provisioner-methods.ts";
import type { Handlers, UserCall } from "./handlers.ts";
import { modelOf } from "./handlers.ts";

const facade = (call: UserCall): ProvisionerFacade => new ProvisionerFacade(call.controller, modelOf(call), call.actor);

export const provisionerHandlers: Handlers<keyof typeof provisionerMethods> = {
  "StringsWatcher.Next": (_, { watchers }, id) => watchers.get("StringsWatcher", id).next(),
  "StringsWatcher.Stop": (_, { watchers }, id) => watchers.stop("StringsWatcher", id),
  "NotifyWatcher.Next": (_, { watchers }, id) => watchers.get("NotifyWatcher", id).next(),
  "NotifyWatcher.Stop": (_, { watchers }, id) => watchers.stop("NotifyWatcher", id),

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
