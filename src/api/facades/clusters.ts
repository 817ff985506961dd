import { KeelsonError } from "../../basics/errors.ts";
import { readAuditLog } from "../../controller/diagnostics/audit-log.ts";
import { readLogs } from "../../controller/diagnostics/logs.ts";
import { makeReport } from "../../controller/diagnostics/report.ts";
import { describeConfig, setConfig, setScale } from "../../controller/edits/config.ts";
import { clearFaults } from "../../controller/edits/edits.ts";
import { destroy, removeMachine } from "../../controller/edits/removals.ts";
import { planRotation } from "../../controller/identity/authority-rotation.ts";
import { issueCredential } from "../../controller/identity/credentials.ts";
import { rotate } from "../../controller/identity/rotation.ts";
import { clientTrustOf, serversOf } from "../../controller/identity/signing.ts";
import { listImages, removeImages } from "../../controller/images/loaded.ts";
import { spawnOn } from "../../controller/machines/remote.ts";
import { openTerminal } from "../../controller/machines/terminal.ts";
import { versionsOf } from "../../controller/upgrades/options.ts";
import { engineOf, requireEngine } from "../../engines/index.ts";
import { engineTraits } from "../../engines/traits.ts";
import { demand, reaches, rootLevel } from "../../model/access/access.ts";
import { refuseIfHalted, requestStart, requestStop } from "../../model/plan/pause.ts";
import { cancelReboots, requestReboots } from "../../model/plan/reboots.ts";
import { owner } from "../../model/state/access-list.ts";
import type { State } from "../../model/state/state.ts";
import { offerFrom } from "../../releases/offer.ts";
import { withReferences } from "../../spec/policy/origins.ts";
import { withoutSecrets } from "../../spec/policy/secrets.ts";
import { change, charmsOf, resourcesOf } from "./changes.ts";
import type { Handlers, UserCall } from "./handlers.ts";
import { type OfFacade, visibleTo } from "./handlers.ts";

/** The owner's own use is not recorded, so that looking at a settled cluster writes nothing. */
async function audit(
  { controller, name, actor }: UserCall,
  { cluster }: State,
  subject: string,
  message: string,
): Promise<void> {
  if (name !== owner)
    await controller.deps.store.transact(cluster.uuid, actor, (draft) => draft.record(subject, message));
}

function requireRunning({ controller }: UserCall, cluster: string): State {
  const state = controller.clusters.require(cluster);
  refuseIfHalted(state.cluster);
  return state;
}

/** Checks and records that a user is about to run something on a machine, as root. */
async function admitTo(call: UserCall, cluster: string, machine: string, deed: string): Promise<State> {
  const state = call.controller.clusters.require(cluster);
  demand(call.levelOn(state.cluster.uuid), {
    level: rootLevel(state.cluster.spec),
    what: "Running a command on a local machine",
  });
  await audit(call, state, state.require("machine", machine).name, deed);
  return state;
}

/** A command's arguments may be secret, so only its program is recorded. */
const ran = ([program]: readonly string[]): string => (program ? `ran ${program.slice(0, 100)}` : "opened a shell");

export const clusterHandlers: Handlers<OfFacade<"Keelson" | "Clusters" | "Machines">> = {
  "Keelson.Info": (_, { daemon }) => daemon.info(),
  "Keelson.Stay"(_, { daemon }) {
    daemon.stay();
    return {};
  },
  "Keelson.Stop": ({ onlyIfIdle }, { daemon }) => ({ stopping: daemon.stop(onlyIfIdle) }),

  async "Clusters.List"(_, call) {
    const { statuses } = call.controller;
    await Promise.all(visibleTo(call).map((state) => statuses.awaitAgents(state)));
    return { clusters: await Promise.all(visibleTo(call).map((state) => statuses.of(state))) };
  },
  "Clusters.Overview": ({ after }, call) =>
    call.controller.statuses.overview(() => visibleTo(call), after, call.closed),
  "Clusters.Report": async ({ cluster }, { controller }) => ({
    files: await makeReport(controller, controller.clusters.require(cluster)),
  }),
  async "Clusters.Status"({ cluster, after, packed: wantsPacked }, { controller: { clusters, statuses }, closed }) {
    const state = after === undefined ? clusters.require(cluster) : clusters.find(cluster);
    if (!state) return { stamp: "", status: null };
    const { uuid } = state.cluster;
    if (after === undefined) await statuses.awaitAgents(state);
    const { stamp, status, packed } = await statuses.changed(uuid, after, closed);
    return wantsPacked ? { stamp, status: null, packed } : { stamp, status };
  },

  async "Clusters.Events"({ cluster, ...query }, { controller: { clusters, statuses }, closed }) {
    return { events: await statuses.events(clusters.require(cluster).cluster.uuid, query, closed) };
  },

  "Clusters.Export"({ cluster }, { controller, levelOn }) {
    const { uuid, spec } = controller.clusters.require(cluster).cluster;
    return { spec: reaches(levelOn(uuid), "write") ? withReferences(spec) : withoutSecrets(spec) };
  },
  "Clusters.Releases": async (_, { controller: { deps } }) =>
    offerFrom(await deps.artifacts.source(), deps.clock.now()),
  "Clusters.Versions": ({ cluster }, { controller }) =>
    versionsOf(controller.deps, controller.clusters.require(cluster)),
  "Clusters.Apply": async ({ spec, charms, resources, ...request }, call) =>
    call.controller.clusters.apply(spec, {
      ...request,
      actor: call.actor,
      levelOn: call.levelOn,
      signal: call.closed,
      charms: await charmsOf(call, charms),
      resources: await resourcesOf(call, resources),
    }),
  async "Clusters.SetCloud"({ cluster, cloud }, { controller: { clusters }, actor }) {
    await (cluster === undefined
      ? clusters.setDefaultCloud(cloud)
      : clusters.setCloud(clusters.require(cluster), cloud, actor));
    return {};
  },
  "Clusters.Destroy": (params, call) => change(call, params, (draft) => destroy(draft, params.force)),
  "Clusters.Scale": (params, call) => change(call, params, (draft) => setScale(draft, params.group, params.count)),
  "Clusters.RemoveMachine": (params, call) => change(call, params, (draft) => removeMachine(draft, params)),
  "Clusters.Reboot": (params, call) =>
    change(call, params, (draft) => {
      requireEngine(draft.cluster.spec);
      return (params.cancel ? cancelReboots : requestReboots)(draft, params.target);
    }),

  async "Clusters.Power"({ cluster, on, powerOff }, { controller: { clusters, deps, agents }, actor }) {
    const { uuid } = clusters.require(cluster).cluster;
    await deps.store.transact(uuid, actor, (draft) => {
      clearFaults(draft);
      if (on) requestStart(draft);
      else requestStop(draft, powerOff);
    });
    // A cluster that runs already proves itself afresh too.
    if (on) agents.recheck(uuid);
    return {};
  },

  "Clusters.Images": ({ cluster }, { controller }) => ({ images: listImages(controller.clusters.require(cluster)) }),
  "Clusters.RemoveImages": async ({ cluster, images }, { controller, actor }) => ({
    images: await removeImages(controller.deps, controller.clusters.require(cluster), actor, images),
  }),

  async "Clusters.Rotate"(target, call) {
    await change(call, target, (draft) => {
      rotate(draft, "as asked");
      return [];
    });
    return {};
  },

  async "Clusters.RotateAuthorities"(target, call) {
    const { deps, clusters } = call.controller;
    return change(call, target, await planRotation(deps, clusters.require(target.cluster)));
  },

  "Clusters.GetConfig"({ cluster, application }, { controller, levelOn }) {
    const state = controller.clusters.require(cluster);
    return describeConfig(state, application, levelOn(state.cluster.uuid));
  },
  "Clusters.SetConfig": ({ application, set, reset, ...target }, call) =>
    change(call, target, (draft) => setConfig(draft, application, set, reset)),

  async "Clusters.Credentials"({ cluster, command, ...request }, call) {
    const { controller, name } = call;
    const state = controller.clusters.require(cluster);
    const { uuid, spec } = state.cluster;
    const level = call.levelOn(uuid);
    const { namespace } = engineOf(spec).clientAccess(spec, name, level ?? "read");
    const { credentialsCommand } = engineTraits(spec.engine);
    if (command !== credentialsCommand) {
      const hint = `Use \`keelson ${credentialsCommand} ${cluster}\`.`;
      throw new KeelsonError("invalid", `${cluster} is a ${spec.engine} cluster`, hint);
    }
    if ((command === "docker-env") !== (request.publicKey !== undefined))
      throw new KeelsonError("invalid", "docker-env must give a publicKey, and kubeconfig none");
    await controller.statuses.awaitAgents(state);
    const servers = serversOf(
      state,
      (unit) => state.get("report", unit)?.healthy === true,
      (machine) => controller.agents.presenceOf(uuid, machine).connected,
    );
    if (servers.length === 0)
      throw new KeelsonError("failed", `${cluster} has no control plane yet`, `See \`keelson why ${cluster}\`.`);
    const issued = await issueCredential(controller, state, call, request);
    return {
      ...issued,
      uuid,
      user: name,
      namespace,
      engine: spec.engine,
      ca: clientTrustOf(state),
      servers,
    };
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

  "Machines.Logs": ({ cluster, ...query }, call) => readLogs(call.controller, requireRunning(call, cluster), query),

  "Machines.AuditLog": ({ cluster, ...query }, call) =>
    readAuditLog(call.controller, requireRunning(call, cluster), query),

  async "Machines.Exec"({ cluster, machine, command }, call) {
    const state = await admitTo(call, cluster, machine, ran(command));
    return { process: call.processes.add(await spawnOn(call.controller, state, machine, command)) };
  },
  async "Machines.Shell"({ cluster, ...request }, call) {
    const state = await admitTo(call, cluster, request.machine, ran(request.command));
    const { child, resize } = await openTerminal(call.controller, state, request);
    return { process: call.processes.add(child, resize) };
  },
  async "Machines.Resize"({ process, ...size }, { processes }) {
    await processes.resize(process, size);
    return {};
  },
  "Machines.Write": async ({ process, data, end }, { processes }) => ({
    open: await processes.write(process, Buffer.from(data, "base64"), end),
  }),
  "Machines.Read": ({ process }, { processes }) => processes.read(process),
};
