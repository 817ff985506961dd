/** Juju's `Application` facade, over the edits that the commands make. */

import * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { byName } from "../../basics/names.ts";
import { readYaml } from "../../basics/yaml/source.ts";
import { deploy, removeApplication, removeRelation } from "../../controller/edits/applications.ts";
import { describeConfig, setConfig, setScale } from "../../controller/edits/config.ts";
import { endpointResolverOf } from "../../controller/edits/edits.ts";
import { removeMachine } from "../../controller/edits/removals.ts";
import { checked } from "../../model/charm-meta/charm-meta.ts";
import { type Change, confirmationsOf } from "../../model/plan/plan.ts";
import type { Data } from "../../model/state/entities.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { endpointInfo } from "../../model/views/charm-info.ts";
import { bulk } from "../../operators/facade.ts";
import { change } from "../facades/changes.ts";
import { type Handlers, modelOf, type OfFacade, type UserCall } from "../facades/handlers.ts";
import { baseOfApplication, withSeries } from "./bases.ts";
import { unitOfTag } from "./model-status.ts";
import { charmAt } from "./uploads.ts";

type Placement = readonly { readonly scope: string; readonly directive: string }[];

const applicationOf = (tag: string): string => tag.replace(/^application-/, "");
const aliveUnits = (state: State, application: string): string[] =>
  state
    .unitsOf(application)
    .flatMap(({ name, life }) => (life === "alive" ? name : []))
    .sort(byName);

/** A call confirms its whole plan, but for the volumes that it would erase. Only `destroy-storage` confirms those. */
async function edit(
  call: UserCall,
  run: (draft: Draft) => Change[],
  terms: { readonly "dry-run"?: boolean; readonly "destroy-storage"?: boolean } = {},
): Promise<object> {
  const { name: cluster } = modelOf(call).cluster;
  const { changes } = await change(call, { cluster, dryRun: true }, run);
  const volumes = changes.filter(({ kind }) => kind === "volume").map(({ name }) => name);
  if (volumes.length > 0 && !terms["destroy-storage"]) {
    const hint = "Remove the unit with destroy-storage set, or use the keelson command, which asks first.";
    throw new KeelsonError("refused", `this would erase ${volumes.join(", ")}`, hint);
  }
  if (!terms["dry-run"]) await change(call, { cluster, confirmed: confirmationsOf(changes) }, run);
  return {};
}

/** The YAML has the options under the application's name. */
function optionsOf({
  application,
  config,
  "config-yaml": yaml,
}: {
  application: string;
  config: Data;
  "config-yaml": string;
}): Data {
  if (!yaml.trim()) return config;
  const all = checked(z.record(z.string(), z.record(z.string(), z.string())), readYaml(yaml).data, "config-yaml");
  return { ...(Object.hasOwn(all, application) ? all[application] : {}), ...config };
}

/** Units are placed by node group, so a directive must name one, or a machine of one. */
function groupOf(state: State, placement: Placement): string | undefined {
  const groups = new Set(
    placement.map(
      ({ directive }) => state.all("machine").find(({ number }) => `${number}` === directive)?.group ?? directive,
    ),
  );
  const [group] = groups;
  if (groups.size > 1 || (group !== undefined && !Object.hasOwn(state.cluster.spec.nodeGroups, group)))
    throw new KeelsonError("refused", "a placement must name one node group, or machines of one");
  return group;
}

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
      base: withSeries(baseOfApplication(modelOf(call), application)),
      channel: "",
    };
  },
  "Application.SetConfigs": ({ args }, call) =>
    bulk(args, (item) => edit(call, (draft) => setConfig(draft, item.application, optionsOf(item)))),
  "Application.UnsetApplicationsConfig": ({ args }, call) =>
    bulk(args, ({ application, options }) => edit(call, (draft) => setConfig(draft, application, {}, options))),

  "Application.Deploy": ({ applications }, call) =>
    bulk(applications, async (item) => {
      const { application, "charm-url": url, "num-units": units, placement } = item;
      const lack = (["constraints", "storage", "devices", "resources"] as const).find((field) =>
        Object.values(item[field]).some(Boolean),
      );
      if (lack) throw new KeelsonError("refused", `Keelson does not support ${lack}`);
      // The charm is read again, as an upload that nothing uses is kept for an hour only.
      const charm = await call.controller.deps.charms.read(charmAt(modelOf(call), url).blob.sha256);
      return edit(call, (draft) => {
        if (draft.get("application", application))
          throw new KeelsonError("refused", `cannot add application "${application}": application already exists`);
        const place = charm.meta.subordinate ? {} : { scale: units, to: groupOf(draft, placement) };
        return deploy(
          draft,
          { applications: { [application]: { charm: url, options: optionsOf(item), ...place } }, relations: [] },
          { [application]: charm },
        );
      });
    }),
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
      const name = applicationOf(tag);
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
          removeApplication(draft, applicationOf(item["application-tag"]), item.force, !item["destroy-storage"]),
        item,
      ).then(() => ({ info: {} })),
    ),
};
