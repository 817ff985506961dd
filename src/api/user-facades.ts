import { builtInCharms } from "../charms/index.ts";
import { editApplication, withSettings } from "../controller/application-edits.ts";
import { configure, destroy, removeMachine, rotate, scale } from "../controller/edits.ts";
import { readLogs } from "../controller/logs.ts";
import { spawnOn } from "../controller/remote.ts";
import { clientAuthorityOf, serversOf, signForUser } from "../controller/signing.ts";
import { settableOptions } from "../engines/index.ts";
import { valuesOf } from "../model/charm-meta.ts";
import { KeelsonError } from "../model/errors.ts";
import { byName } from "../model/names.ts";
import { applicationHandlers } from "./application-facades.ts";
import { change, charmsOf } from "./changes.ts";
import type { Handlers, UserCall } from "./handlers.ts";

export const userHandlers: Handlers<"user", UserCall> = {
  ...applicationHandlers,
  "StringsWatcher.Next": (_, { watchers }, id) => watchers.get("StringsWatcher", id).next(),
  "StringsWatcher.Stop": (_, { watchers }, id) => watchers.stop("StringsWatcher", id),
  "NotifyWatcher.Next": (_, { watchers }, id) => watchers.get("NotifyWatcher", id).next(),
  "NotifyWatcher.Stop": (_, { watchers }, id) => watchers.stop("NotifyWatcher", id),

  "Keelson.Info": (_, { daemon }) => daemon.info(),
  "Keelson.Stop": ({ onlyIfIdle }, { daemon }) => ({ stopping: daemon.stop(onlyIfIdle) }),

  async "Clusters.List"(_, { controller }) {
    const { deps, statuses } = controller;
    await Promise.all(deps.store.clusters().map((state) => statuses.awaitAgents(state)));
    const clusters = await Promise.all(deps.store.clusters().map((state) => statuses.of(state)));
    return { clusters: clusters.sort((a, b) => byName(a.name, b.name)) };
  },

  async "Clusters.Status"({ cluster, after }, { controller: { clusters, statuses }, closed }) {
    const state = after === undefined ? clusters.require(cluster) : clusters.find(cluster);
    if (!state) return { stamp: "", status: null };
    const { uuid } = state.cluster;
    if (after === undefined) await statuses.awaitAgents(state);
    return statuses.changed(uuid, after, closed);
  },

  async "Clusters.Events"({ cluster, ...query }, { controller: { clusters, statuses }, closed }) {
    return { events: await statuses.events(clusters.require(cluster).cluster.uuid, query, closed) };
  },

  "Clusters.Export": ({ cluster }, { controller }) => ({ spec: controller.clusters.require(cluster).cluster.spec }),
  "Clusters.Apply": async ({ spec, charms, ...request }, call) =>
    call.controller.clusters.apply(spec, { ...request, actor: call.actor, charms: await charmsOf(call, charms) }),
  async "Clusters.SetCloud"({ cluster, cloud }, { controller: { clusters }, actor }) {
    await (cluster === undefined
      ? clusters.setDefaultCloud(cloud)
      : clusters.setCloud(clusters.require(cluster), cloud, actor));
    return {};
  },
  "Clusters.Destroy": (params, call) => change(call, params, (draft) => destroy(draft, params.force)),
  "Clusters.Scale": (params, call) =>
    change(
      call,
      params,
      (draft) =>
        editApplication(draft, params.group, (entry) => ({ ...entry, scale: params.count })) ??
        scale(draft, params.group, params.count),
    ),

  async "Clusters.RemoveMachine"(params, call) {
    const { agents, clusters, statuses } = call.controller;
    await statuses.awaitAgents(clusters.require(params.cluster));
    return change(call, params, (draft) =>
      removeMachine(draft, params, (name) => agents.presenceOf(draft.cluster.uuid, name).connected),
    );
  },

  async "Clusters.Rotate"(target, call) {
    await change(call, target, (draft) => {
      rotate(draft, "as asked");
      return [];
    });
    return {};
  },

  "Clusters.GetConfig"({ cluster, application }, { controller }) {
    const state = controller.clusters.require(cluster);
    const { charm, config } = state.require("application", application);
    const own = state.get("charm", application)?.meta.options;
    const declared = own ?? builtInCharms.get(charm)?.options ?? {};
    const settable = own ? Object.keys(own) : settableOptions(state.cluster.spec, application);
    const options = Object.entries(declared).map(([name, { type, description, default: initial }]) => [
      name,
      { type, description, default: initial, settable: settable.includes(name) },
    ]);
    return {
      application,
      charm,
      config: { ...valuesOf(declared, {}, application, "option"), ...config },
      options: Object.fromEntries(options),
    };
  },

  "Clusters.SetConfig"({ cluster, application, set, reset }, call) {
    const options = new Map<string, string | undefined>([
      ...reset.map((key) => [key, undefined] as const),
      ...Object.entries(set),
    ]);
    return change(
      call,
      { cluster },
      (draft) =>
        editApplication(draft, application, (entry) => withSettings(entry, options)) ??
        configure(draft, application, options),
    );
  },

  async "Clusters.Credentials"({ cluster, publicKey }, { controller, name }) {
    const state = controller.clusters.require(cluster);
    await controller.statuses.awaitAgents(state);
    const isHealthy = (unit: string): boolean =>
      state.get("report", unit)?.healthy === true &&
      controller.agents.presenceOf(state.cluster.uuid, state.require("unit", unit).machine).connected;
    const servers = serversOf(state, isHealthy);
    if (servers.length === 0)
      throw new KeelsonError("failed", `${cluster} has no control plane yet`, `See \`keelson why ${cluster}\`.`);
    const { uuid, spec } = state.cluster;
    const certificate = await signForUser(controller.deps, state, name, publicKey);
    return { uuid, engine: spec.engine, ca: clientAuthorityOf(state).certificate, certificate, servers };
  },

  async "Machines.Power"({ cluster, machine, on }, call) {
    await change(call, { cluster }, (draft) => {
      const { type } = draft.cluster.spec.provider;
      if (!call.controller.deps.providers[type].stop)
        throw new KeelsonError(
          "refused",
          `only local machines can be powered off and on, and ${cluster}'s are ${type}`,
        );
      if (!draft.require("machine", machine).node)
        throw new KeelsonError("refused", `${machine} has not been made yet`);
      if (draft.update("machine", machine, { poweredOff: on ? undefined : true }))
        draft.record(machine, `to be powered ${on ? "on" : "off"}`);
      return [];
    });
    return {};
  },

  "Machines.Logs": ({ cluster, ...query }, { controller }) =>
    readLogs(controller, controller.clusters.require(cluster), query),

  async "Machines.Exec"({ cluster, machine, command }, { controller, processes }) {
    return {
      process: processes.add(await spawnOn(controller, controller.clusters.require(cluster), machine, command)),
    };
  },
  "Machines.Write": async ({ process, data, end }, { processes }) => ({
    open: await processes.write(process, Buffer.from(data, "base64"), end),
  }),
  "Machines.Read": ({ process }, { processes }) => processes.read(process),
};
