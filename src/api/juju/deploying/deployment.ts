/** The methods of Juju's `Application` facade that give an application a charm. */

import { isOwnFile, type StoreEntry } from "../../../artifacts/charmhub/entries.ts";
import { KeelsonError } from "../../../basics/errors.ts";
import { deploy } from "../../../controller/edits/applications.ts";
import { obtain, wishFor } from "../../../controller/edits/charmhub-supplies.ts";
import type { GivenResource } from "../../../controller/edits/resources.ts";
import type { Change } from "../../../model/plan/plan.ts";
import type { Data, StoredCharm } from "../../../model/state/entities.ts";
import type { Draft, State } from "../../../model/state/state.ts";
import { charmUrlOf, revisionOf } from "../../../model/views/charm-info.ts";
import { bulk } from "../../../operators/facade.ts";
import type { GivenOrigin, GivenStorage } from "../../../rpc/juju-methods.ts";
import { isRevision } from "../../../spec/settings/charm-inputs.ts";
import { type Handlers, modelOf, type UserCall } from "../../facades/handlers.ts";
import { groupOf, optionsOf, type Placement } from "../arguments.ts";
import { baseOfCharm, parseBase } from "../bases.ts";
import { edit } from "../edit.ts";
import { demandDeployer } from "./charms-facade.ts";
import {
  baseGiven,
  checkedChannel,
  choiceOf,
  isLocalUrl,
  originResult,
  parseStoreUrl,
  revisionGiven,
} from "./origins.ts";
import { pendingAt } from "./pending-resources.ts";
import { charmAt, userCharmOf } from "./uploads.ts";

/** A charm with its files, and the fields of the application's entry that name them. */
interface Delivery {
  readonly charm: StoredCharm;
  readonly files: Readonly<Record<string, GivenResource>>;
  readonly entry: StoreEntry;
}

interface Target {
  readonly application: string;
  readonly to?: string;
}

function refuseLacks(fields: Readonly<Record<string, object>>): void {
  const [lack] = Object.entries(fields).find(([, given]) => Object.values(given).some(Boolean)) ?? [];
  if (lack) throw new KeelsonError("refused", `Keelson does not support ${lack}`);
}

/** Each store becomes a directive, as a cluster file has it. Juju's sizes are in MiB. */
function storageOf(storage: Readonly<Record<string, GivenStorage>>): { storage?: Data } {
  const directives = Object.entries(storage).map(([name, { pool, count, size }]) => [
    name,
    [pool, count || 1, size && `${size}M`].filter(Boolean).join(","),
  ]);
  return directives.length > 0 ? { storage: Object.fromEntries(directives) } : {};
}

/** The revision is recorded with the charm. It is no part of the entry, where it would hold the application back. */
async function fromStore(
  call: UserCall,
  { application, to }: Target,
  choice: StoreEntry & { readonly name: string },
  isReplaced: (resource: string) => boolean,
): Promise<Delivery> {
  demandDeployer(call);
  const state = modelOf(call);
  const { spec } = state.cluster;
  const held = new Map(Object.entries(spec.applications ?? {})).get(application);
  const entry = { ...choice, to: to ?? held?.to, resources: { ...held?.resources, ...choice.resources } };
  const wish = wishFor({ spec, state }, choice.name, entry, state.get("charm", application));
  const isWanted = (resource: string): boolean => !isOwnFile(entry, resource) && !isReplaced(resource);
  const { charm, resources: files } = await obtain(call.controller.deps, wish, isWanted, call.closed);
  return { charm, files, entry: { charm: choice.charm, channel: choice.channel, resources: choice.resources } };
}

/** `ids` has the id of each resource that the client has announced. */
async function deliver(call: UserCall, target: Target, url: string, origin: GivenOrigin, ids: Data): Promise<Delivery> {
  const state = modelOf(call);
  const { charms } = call.controller.deps;
  const sources = new Map<string, string>();
  const uploads = new Map<string, GivenResource>();
  for (const [name, id] of Object.entries(ids)) {
    const { isFromStore, revision, upload } = pendingAt(state, target.application, name, id);
    if (upload) {
      sources.set(name, upload.source);
      uploads.set(name, { blob: await charms.find(upload.blob.sha256) });
    } else if (isFromStore && revision !== undefined) sources.set(name, `${revision}`);
  }
  const resources = Object.fromEntries(sources);
  // The charm is read again, as an upload that nothing uses is kept for an hour only.
  const { charm, files, entry } = isLocalUrl(url)
    ? { charm: await charms.read(charmAt(state, url).blob.sha256), files: {}, entry: { charm: url, resources } }
    : await fromStore(call, target, { ...choiceOf(url, origin), resources }, () => false);
  return { charm, entry, files: { ...files, ...Object.fromEntries(uploads) } };
}

function install(draft: Draft, application: string, { charm, files, entry }: Delivery, fields: object): Change[] {
  const added = { applications: { [application]: { ...entry, ...fields } }, relations: [] };
  return deploy(draft, added, { [application]: charm }, { [application]: files });
}

function refuseTaken(state: State, application: string): void {
  if (state.get("application", application))
    throw new KeelsonError("refused", `cannot add application "${application}": application already exists`);
}

interface NewApplication {
  readonly application: string;
  readonly units: number;
  readonly placement: Placement;
  readonly options: Data;
  readonly storage: Readonly<Record<string, GivenStorage>>;
}

function add(call: UserCall, wanted: NewApplication, delivery: Delivery, isDryRun = false): Promise<object> {
  const { application, units, placement, options, storage } = wanted;
  return edit(
    call,
    (draft) => {
      refuseTaken(draft, application);
      const place = delivery.charm.meta.subordinate ? {} : { scale: units, to: groupOf(draft, placement) };
      return install(draft, application, delivery, { options, ...place, ...storageOf(storage) });
    },
    { "dry-run": isDryRun },
  );
}

type Methods = `Application.${"Deploy" | "DeployFromRepository" | "GetCharmURLOrigin" | "SetCharm"}`;

export const jujuDeploymentHandlers: Handlers<Methods> = {
  "Application.Deploy": ({ applications }, call) =>
    bulk(applications, async (item) => {
      const { application, "num-units": units, placement, storage, constraints, devices } = item;
      refuseLacks({ constraints, devices, "attaching storage": item["attach-storage"] });
      refuseTaken(modelOf(call), application);
      const target = { application, to: groupOf(modelOf(call), placement) };
      const delivery = await deliver(call, target, item["charm-url"], item["charm-origin"], item.resources);
      return add(call, { application, units, placement, storage, options: optionsOf(item) }, delivery);
    }),

  async "Application.DeployFromRepository"({ args }, call) {
    const { results } = await bulk(args, async (item) => {
      const { "num-units": units, placement, storage, cons: constraints, devices } = item;
      refuseLacks({ constraints, devices, "attaching storage": item.attachstorage, trust: [item.trust] });
      const { name, revision } = parseStoreUrl(item.charmname);
      const application = item.applicationname || name;
      refuseTaken(modelOf(call), application);
      const given = Object.entries(item.resources);
      // The client attaches its own files once the application exists.
      const own = given.filter(([, source]) => !isRevision(source));
      const choice = {
        name,
        charm: `ch:${name}`,
        channel: checkedChannel(item.channel),
        revision: revisionGiven(item.revision) ?? revision,
        base: baseGiven(item.base),
        resources: Object.fromEntries(given.filter(([, source]) => isRevision(source))),
      };
      const target = { application, to: groupOf(modelOf(call), placement) };
      const delivery = await fromStore(call, target, choice, (resource) => own.some(([each]) => each === resource));
      const { meta, origin } = delivery.charm;
      const [unknown] = own.find(([resource]) => !Object.hasOwn(meta.resources ?? {}, resource)) ?? [];
      if (unknown !== undefined)
        throw new KeelsonError("invalid", `${name} has no resource ${JSON.stringify(unknown)}`);
      const options = optionsOf({ application, config: {}, "config-yaml": item.configyaml });
      await add(call, { application, units, placement, storage, options }, delivery, item.dryrun);
      return {
        Info: origin && {
          name: application,
          channel: origin.channel,
          revision: origin.revision,
          architecture: origin.architectures[0],
          base: parseBase(origin.base),
        },
        PendingResourceUploads: (item.dryrun ? [] : own).map(([Name, Filename]) => ({ Name, Filename, Type: "file" })),
      };
    });
    return { Results: results.map((result) => (result.error ? { Errors: [result.error] } : result)) };
  },

  "Application.GetCharmURLOrigin"({ application }, call) {
    const state = modelOf(call);
    const charm = userCharmOf(state, application);
    const machines = state.unitsOf(application).map((unit) => state.get("machine", unit.machine));
    const local = {
      source: "local",
      type: "charm",
      architecture: machines.find((machine) => machine?.architecture)?.architecture ?? "amd64",
      base: baseOfCharm(state, application),
    };
    return {
      url: charmUrlOf(charm),
      "charm-origin": {
        ...(charm.origin ? originResult(charm.origin, charm.blob.sha256) : local),
        // python-libjuju would ask for this very revision again, and so never refresh.
        revision: call.isPython ? undefined : revisionOf(charm),
      },
    };
  },

  async "Application.SetCharm"(params, call) {
    const { application, "config-settings": config, "config-settings-yaml": yaml } = params;
    userCharmOf(modelOf(call), application);
    const options = optionsOf({ application, config, "config-yaml": yaml });
    const delivery = await deliver(
      call,
      { application },
      params["charm-url"],
      params["charm-origin"],
      params["resource-ids"],
    );
    await edit(call, (draft) => {
      userCharmOf(draft, application);
      return install(draft, application, delivery, { options, ...storageOf(params["storage-constraints"]) });
    });
    return {};
  },
};
