/** Cluster templates, which exist only for Magnum's clients: how they are kept, and who can find and use each. */
import { servesWithoutTls } from "../../engines/index.ts";
import { engineTraits } from "../../engines/traits.ts";
import type { State } from "../../model/state/state.ts";
import { cloudUseOf, shapeOf } from "../../providers/traits.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import { Mutex } from "../../system/concurrency.ts";
import { type TemplateFields, templateBody, templateFieldNames } from "./bodies.ts";
import { forbidden, invalid, type MagnumCall, parseBody, pick } from "./call.ts";
import { manages, nameFor, pickNearest, visibleClusters } from "./scope.ts";
import { usualExternalNetwork } from "./to-spec.ts";

const prefix = "magnum-template/";

export interface Template extends TemplateFields {
  readonly uuid: string;
  readonly user: string;
  /** The controller's own templates have none. */
  readonly project?: string;
  readonly createdAt: number;
  readonly updatedAt?: number;
}

/** This lock is held while a template is changed or taken into use, so that none that is in use is changed. */
export const templateLock = new Mutex();
/** The templates that are being given to a cluster. That waits for the cloud, and so cannot hold the lock. */
const reservations = new Set<{ readonly uuid: string }>();

export async function storedTemplates({ controller }: MagnumCall): Promise<Template[]> {
  const stored = await controller.deps.store.settings<Template>(prefix);
  return [...stored.values()].sort((a, b) => a.createdAt - b.createdAt);
}

/** With no template, the one that has this uuid is removed. */
export function saveTemplate({ controller }: MagnumCall, uuid: string, template?: Template): Promise<void> {
  return controller.deps.store.putSetting(prefix + uuid, template);
}

/** A cluster that came from a file has a template all the same, under its own uuid: clients read its engine there. */
function impliedBy({ cluster: { uuid, name, spec, createdAt } }: State): Template {
  const cloud = cloudUseOf(spec);
  const control = spec.nodeGroups[controlGroupOf(spec)];
  const shape = control && shapeOf(spec, control);
  const fields = parseBody(templateBody, {
    name,
    hidden: true,
    coe: engineTraits(spec.engine).magnum.coe,
    image_id: shape?.image ?? spec.provider.type,
    master_flavor_id: shape?.flavor,
    external_network_id: cloud?.externalNetwork,
    floating_ip_enabled: cloud?.floatingIps ?? false,
    master_lb_enabled: cloud?.loadBalancer,
    tls_disabled: servesWithoutTls(spec),
  });
  return { ...fields, uuid, user: "", createdAt };
}

export const templateIdOf = (state: State): string => state.get("magnum", "")?.template ?? state.cluster.uuid;

export async function templateOf(call: MagnumCall, state: State, stored?: readonly Template[]): Promise<Template> {
  const uuid = state.get("magnum", "")?.template;
  return uuid ? pick("cluster template", stored ?? (await storedTemplates(call)), uuid) : impliedBy(state);
}

export async function listedTemplates(call: MagnumCall): Promise<Template[]> {
  const { caller } = call;
  const isOffered = (template: Template): boolean => template.public && (!template.hidden || caller.isAdmin);
  return (await storedTemplates(call)).filter((each) => manages(caller, each.project ?? null) || isOffered(each));
}

/** Clients read a cluster's template, so its uuid goes on working for them after it was hidden or withdrawn. */
export async function findTemplate(call: MagnumCall, key: string): Promise<Template> {
  const user = visibleClusters(call).find((state) => templateIdOf(state) === key);
  return user ? templateOf(call, user) : pickNearest(call, "cluster template", await listedTemplates(call), key);
}

/** Runs `use` with a template that a cluster of this project may be given, and lets nobody change it meanwhile. */
export async function usingTemplate<T>(
  call: MagnumCall,
  key: string,
  project: string | null,
  use: (template: Template) => Promise<T>,
): Promise<T> {
  const template = await templateLock.run(async () => {
    const found = pickNearest(call, "cluster template", await listedTemplates(call), key);
    if (!found.public && (found.project ?? null) !== project)
      throw forbidden(`The cluster template ${key} is another project's, and is not public.`);
    reservations.add(found);
    return found;
  });
  return use(template).finally(() => reservations.delete(template));
}

export function refuseInUse(call: MagnumCall, { uuid }: Template, doing: string): void {
  const uses = (state: State): boolean => templateIdOf(state) === uuid;
  if (!call.controller.deps.store.clusters().some(uses) && ![...reservations].some((each) => each.uuid === uuid))
    return;
  const names = visibleClusters(call)
    .filter(uses)
    .map((state) => nameFor(call, state));
  throw invalid(`The template cannot be ${doing}: it is in use by ${names.join(", ") || "a cluster"}.`);
}

/** Returns the fields and labels by which clusters from these two would differ. */
export function differencesBetween(from: TemplateFields, to: TemplateFields): string[] {
  // A template from an earlier release lacks the newer fields, and has the usual network filled in.
  const read = (template: TemplateFields, field: string): unknown =>
    Reflect.get(template, field) ?? (field === "external_network_id" ? usualExternalNetwork : null);
  const fields = templateFieldNames.filter(
    (field) => !["name", "labels", "tags", "public", "hidden"].includes(field) && read(from, field) !== read(to, field),
  );
  const labels = Object.keys({ ...from.labels, ...to.labels }).filter((key) => from.labels[key] !== to.labels[key]);
  return [...fields, ...labels];
}
