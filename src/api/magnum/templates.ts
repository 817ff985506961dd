/** Cluster templates, which exist only for Magnum's clients. */

import { withoutPasswords } from "../../basics/endpoints.ts";
import type { Services } from "../../controller/services.ts";
import { servesWithoutTls } from "../../engines/index.ts";
import { engineTraits } from "../../engines/traits.ts";
import type { State } from "../../model/state/state.ts";
import { cloudUseOf, providerTraits, shapeOf } from "../../providers/traits.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import { Mutex } from "../../system/concurrency.ts";
import { clusterBody, type TemplateFields, templateBody, templateFieldNames } from "./bodies.ts";
import {
  invalid,
  linksTo,
  type MagnumCall,
  type MagnumRoute,
  parseBody,
  pick,
  type Reply,
  superusers,
  timeOf,
} from "./call.ts";
import { applyJsonPatch } from "./json-patch.ts";
import { pageOf } from "./paging.ts";
import { specOf } from "./to-spec.ts";

const prefix = "magnum-template/";

export interface Template extends TemplateFields {
  readonly uuid: string;
  readonly user: string;
  readonly createdAt: number;
  readonly updatedAt?: number;
}

/** This lock is held while a template is changed or taken into use, so that none that is in use is changed. */
export const templateLock = new Mutex();

export async function storedTemplates({ deps }: Services): Promise<Template[]> {
  return [...(await deps.store.settings<Template>(prefix)).values()].sort((a, b) => a.createdAt - b.createdAt);
}

/** An existing Kubernetes that only has operators on it is no cluster in Magnum's sense. */
export const builtClusters = ({ deps }: Services): State[] =>
  deps.store.clusters().filter(({ cluster }) => providerTraits(cluster.spec.provider.type).hasMachines);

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

/** Templates that only describe a cluster from a file are found by uuid alone. */
export async function findTemplate(controller: Services, key: string): Promise<Template> {
  const state = controller.deps.store.cluster(key);
  return state ? impliedBy(state) : pick("cluster template", await storedTemplates(controller), key);
}

function view(call: MagnumCall, { user, createdAt, updatedAt, ...fields }: Template): { uuid: string } {
  const proxies = (["http_proxy", "https_proxy"] as const).map((key) => [
    key,
    fields[key] && withoutPasswords(fields[key]),
  ]);
  return {
    ...fields,
    ...Object.fromEntries(proxies),
    user_id: user,
    project_id: null,
    created_at: timeOf(createdAt),
    updated_at: timeOf(updatedAt),
    links: linksTo(call, `clustertemplates/${fields.uuid}`),
  };
}

/** What no cluster could be made from is refused now. A cluster may still bring its own flavor. */
function checked(body: unknown): TemplateFields {
  const fields = parseBody(templateBody, body);
  specOf(fields, { ...parseBody(clusterBody, { cluster_template_id: "", flavor_id: "any" }), name: "any" });
  return fields;
}

function refuseInUse({ deps }: Services, { uuid }: Template, doing: string): void {
  const users = deps.store.clusters().filter((state) => templateIdOf(state) === uuid);
  if (users.length > 0)
    throw invalid(
      `The template cannot be ${doing}: it is in use by ${users.map(({ cluster }) => cluster.name).join(", ")}.`,
    );
}

async function list(call: MagnumCall): Promise<Reply> {
  const templates = (await storedTemplates(call.controller)).map((template) => view(call, template));
  return { status: 200, body: pageOf(call, "clustertemplates", templates) };
}

export const templateRoutes: readonly MagnumRoute[] = [
  { method: "GET", path: "/v1/clustertemplates", access: superusers, handle: list },
  { method: "GET", path: "/v1/clustertemplates/detail", access: superusers, handle: list },
  {
    method: "GET",
    path: "/v1/clustertemplates/*",
    access: superusers,
    handle: async (call, key) => ({ status: 200, body: view(call, await findTemplate(call.controller, key)) }),
  },
  {
    method: "POST",
    path: "/v1/clustertemplates",
    access: superusers,
    async handle(call) {
      const { store, clock, newUuid } = call.controller.deps;
      const fields = checked(call.body);
      const uuid = newUuid();
      const template = {
        ...fields,
        name: fields.name ?? `template-${uuid.slice(0, 8)}`,
        uuid,
        user: call.user.name,
        createdAt: clock.now(),
      };
      await store.putSetting(prefix + uuid, template);
      return { status: 201, body: view(call, template) };
    },
  },
  {
    method: "PATCH",
    path: "/v1/clustertemplates/*",
    access: superusers,
    handle: (call, key) =>
      templateLock.run(async () => {
        const { store, clock } = call.controller.deps;
        const old = await findTemplate(call.controller, key);
        const { uuid, user, createdAt, updatedAt: _, ...before } = old;
        const fields = checked(applyJsonPatch(before, call.body, templateFieldNames));
        const essence = (each: TemplateFields): string =>
          JSON.stringify({ ...each, name: 0, public: 0, hidden: 0, tags: 0 });
        if (store.cluster(uuid) || essence(fields) !== essence(before)) refuseInUse(call.controller, old, "changed");
        const template = { ...fields, uuid, user, createdAt, updatedAt: clock.now() };
        await store.putSetting(prefix + uuid, template);
        return { status: 200, body: view(call, template) };
      }),
  },
  {
    method: "DELETE",
    path: "/v1/clustertemplates/*",
    access: superusers,
    handle: ({ controller }, key) =>
      templateLock.run(async () => {
        const template = await findTemplate(controller, key);
        refuseInUse(controller, template, "deleted");
        await controller.deps.store.putSetting(prefix + template.uuid, undefined);
        return { status: 204 };
      }),
  },
];
