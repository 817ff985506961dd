/** Juju's `Application` facade, over the edits that the commands make. */

import { KeelsonError } from "../../basics/errors.ts";
import { byName } from "../../basics/names.ts";
import { deploy, removeApplication, removeRelation, retryHook } from "../../controller/edits/applications.ts";
import { describeConfig, setConfig, setScale } from "../../controller/edits/config.ts";
import { endpointResolverOf } from "../../controller/edits/edits.ts";
import { removeMachine } from "../../controller/edits/removals.ts";
import type { Change } from "../../model/plan/plan.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { endpointInfo } from "../../model/views/charm-info.ts";
import { bulk } from "../../operators/facade.ts";
import { type Handlers, modelOf, type OfFacade } from "../facades/handlers.ts";
import { groupOf, optionsOf } from "./arguments.ts";
import { baseOfApplication, ubuntuBaseOf } from "./bases.ts";
import { jujuDeploymentHandlers } from "./deploying/deployment.ts";
import { edit } from "./edit.ts";
import { applicationOfTag, modelStatusOf, unitOfTag } from "./model-status.ts";
import { unitInfo } from "./unit-info.ts";

const aliveUnits = (state: State, application: string): string[] =>
  state
    .unitsOf(application)
    .flatMap(({ name, life }) => (life === "alive" ? name : []))
    .sort(byName);

function scaleOf(state: State, name: string): number {
  const { operated, scale = 1 } = state.require("application", name);
  return operated ? scale : aliveUnits(state, name).length;
}

function destroyUnit(draft: Draft, name: string, force: boolean): Change[] {
  const { application, machine } = draft.require("unit", name);
  if (Object.hasOwn(draft.cluster.spec.nodeGroups, application))
    return removeMachine(draft, { machine, force, replace: false });
  const newest = aliveUnits(draft, application).at(-1);
  if (name !== newest)
    throw new KeelsonError("refused", `an application loses its newest unit first, and that is ${newest}`);
  return setScale(draft, application, scaleOf(draft, application) - 1);
}

export const jujuApplicationHandlers: Handlers<OfFacade<"Application">> = {
  ...jujuDeploymentHandlers,

  "Application.Get"({ application }, call) {
    const { charm, config, options } = describeConfig(modelOf(call), application, call.levelOn(call.model));
    const described = Object.entries(options).map(([key, { type, description, default: initial }]) => {
      const source = config[key] === undefined ? "unset" : config[key] === initial ? "default" : "user";
      return [key, { type, description, source, value: config[key], default: initial }];
    });
    return {
      application,
      charm,
      config: Object.fromEntries(described),
      "application-config": {},
      constraints: {},
      base: (call.isPython ? ubuntuBaseOf : baseOfApplication)(modelOf(call), application),
      channel: modelOf(call).get("charm", application)?.origin?.channel ?? "",
    };
  },
  "Application.SetConfigs": ({ args }, call) =>
    bulk(args, (item) => edit(call, (draft) => setConfig(draft, item.application, optionsOf(item)))),
  "Application.UnsetApplicationsConfig": ({ args }, call) =>
    bulk(args, ({ application, options }) => edit(call, (draft) => setConfig(draft, application, {}, options))),

  "Application.UnitsInfo"({ entities }, call) {
    const state = modelOf(call);
    const status = modelStatusOf(state, call.controller.statuses.look(state));
    return bulk(entities, ({ tag }) => ({ result: unitInfo(state, status, unitOfTag(tag), call.levelOn(call.model)) }));
  },
  "Application.Leader": ({ tag }, call) => ({ result: modelOf(call).require("lease", applicationOfTag(tag)).holder }),
  /** Unlike `keelson resolve`, this never agrees to replace a lost claim, since no client would ask first. */
  "Application.ResolveUnitErrors"({ all, retry, tags }, call) {
    const state = modelOf(call);
    const failed = state
      .all("unit")
      .filter(
        ({ name, application }) =>
          state.isUserApplication(application) && state.get("report", name)?.status.kind === "error",
      );
    const units = all ? failed.map(({ name }) => name) : tags.entities.map(({ tag }) => unitOfTag(tag));
    return bulk(units, (unit) => edit(call, (draft) => retryHook(draft, unit, retry)));
  },

  async "Application.AddUnits"({ application, "num-units": count, placement }, call) {
    let units: string[] = [];
    await edit(call, (draft) => {
      const before = aliveUnits(draft, application);
      const { group } = draft.require("application", application);
      if ((groupOf(draft, placement) ?? group) !== group)
        throw new KeelsonError("refused", `${application} runs on the group ${group}`);
      const changes = setScale(draft, application, scaleOf(draft, application) + count);
      units = aliveUnits(draft, application).filter((name) => !before.includes(name));
      return changes;
    });
    return { units };
  },
  "Application.ScaleApplications": ({ applications }, call) =>
    bulk(applications, async ({ "application-tag": tag, scale, "scale-change": by }) => {
      const name = applicationOfTag(tag);
      await edit(call, (draft) => setScale(draft, name, by ? scaleOf(draft, name) + by : scale));
      return { info: { "num-units": scaleOf(modelOf(call), name) } };
    }),

  async "Application.AddRelation"({ endpoints: ends }, call) {
    const [first = "", second = ""] = ends;
    await edit(call, (draft) => {
      const changes = deploy(draft, { applications: {}, relations: [ends] }, {});
      if (changes.length === 0)
        throw new KeelsonError("refused", `cannot add relation "${first} ${second}": relation already exists`);
      return changes;
    });
    const sockets = endpointResolverOf(modelOf(call), modelOf(call).cluster.spec).match(first, second);
    return {
      endpoints: Object.fromEntries(
        sockets.map((socket) => [socket.application, endpointInfo(socket.servedAs ?? socket.name, socket)]),
      ),
    };
  },
  async "Application.DestroyRelation"({ endpoints, "relation-id": id }, call) {
    await edit(call, (draft) => {
      const named =
        endpoints.length > 0
          ? endpoints
          : draft.require("relation", `${id}`).ends.map((end) => `${end.application}:${end.endpoint}`);
      return removeRelation(draft, named[0] ?? "", named[1] ?? "");
    });
    return {};
  },
  "Application.DestroyUnit": ({ units }, call) =>
    bulk(units, (item) =>
      edit(call, (draft) => destroyUnit(draft, unitOfTag(item["unit-tag"]), item.force), item).then(() => ({
        info: {},
      })),
    ),
  "Application.DestroyApplication": ({ applications }, call) =>
    bulk(applications, (item) =>
      edit(
        call,
        (draft) =>
          removeApplication(draft, applicationOfTag(item["application-tag"]), item.force, !item["destroy-storage"]),
        item,
      ).then(() => ({ info: {} })),
    ),
};
