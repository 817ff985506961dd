import { withoutPasswords } from "../../../basics/endpoints.ts";
import { clusterBody, type TemplateFields, templateBody, templateFieldNames } from "../bodies.ts";
import { forbidden, linksTo, type MagnumCall, type MagnumRoute, parseBody, type Reply, timeOf } from "../call.ts";
import { members, readers } from "../callers.ts";
import { applyJsonPatch } from "../json-patch.ts";
import { pageOf } from "../paging.ts";
import { manages } from "../scope.ts";
import {
  differencesBetween,
  findTemplate,
  listedTemplates,
  refuseInUse,
  saveTemplate,
  storedTemplates,
  type Template,
  templateLock,
} from "../templates.ts";
import { specOf } from "../to-spec.ts";

const mostOfProject = 100;

function view(call: MagnumCall, { user, project, createdAt, updatedAt, ...fields }: Template): { uuid: string } {
  const proxies = (["http_proxy", "https_proxy"] as const).map((key) => [
    key,
    fields[key] && withoutPasswords(fields[key]),
  ]);
  return {
    ...fields,
    ...Object.fromEntries(proxies),
    driver: null,
    // The names of the controller's users are none of a tenant's business.
    user_id: project || !call.caller.tenant ? user : null,
    project_id: project ?? null,
    created_at: timeOf(createdAt),
    updated_at: timeOf(updatedAt),
    links: linksTo(call, `clustertemplates/${fields.uuid}`),
  };
}

/** What no cluster could be made from is refused now. A cluster may still bring its own flavor. */
function checked({ caller }: MagnumCall, body: unknown): TemplateFields {
  const fields = parseBody(templateBody, body);
  if ((fields.public || fields.hidden) && !caller.isAdmin)
    throw forbidden("Only an admin of the cloud can make a template public or hidden.");
  specOf(fields, { ...parseBody(clusterBody, { cluster_template_id: "", flavor_id: "any" }), name: "any" }, false);
  return fields;
}

/** Other projects build on a public template, so the members of the one that it is in cannot change it either. */
async function findChangeable(call: MagnumCall, key: string): Promise<Template> {
  const { caller } = call;
  const template = await findTemplate(call, key);
  if (!manages(caller, template.project ?? null) || ((template.public || template.hidden) && !caller.isAdmin))
    throw forbidden(`The cluster template ${key} can be changed only by those who published it.`);
  return template;
}

async function list(call: MagnumCall): Promise<Reply> {
  const templates = (await listedTemplates(call)).map((template) => view(call, template));
  return { status: 200, body: pageOf(call, "clustertemplates", templates) };
}

async function create(call: MagnumCall): Promise<Reply> {
  const { clock, newUuid } = call.controller.deps;
  const { id: user, tenant } = call.caller;
  const fields = checked(call, call.body);
  if (
    tenant &&
    (await storedTemplates(call)).filter(({ project }) => project === tenant.project).length >= mostOfProject
  )
    throw forbidden(`A project may have ${mostOfProject} cluster templates. Delete one.`);
  const uuid = newUuid();
  const name = fields.name ?? `template-${uuid.slice(0, 8)}`;
  const template = { ...fields, name, uuid, user, project: tenant?.project, createdAt: clock.now() };
  await saveTemplate(call, uuid, template);
  return { status: 201, body: view(call, template) };
}

async function update(call: MagnumCall, key: string): Promise<Reply> {
  const { store, clock } = call.controller.deps;
  const old = await findChangeable(call, key);
  const { uuid, user, project, createdAt, updatedAt: _, ...before } = old;
  const fields = checked(call, applyJsonPatch(before, call.body, templateFieldNames));
  if (store.cluster(uuid) || differencesBetween(before, fields).length > 0) refuseInUse(call, old, "changed");
  const template = { ...fields, uuid, user, project, createdAt, updatedAt: clock.now() };
  await saveTemplate(call, uuid, template);
  return { status: 200, body: view(call, template) };
}

async function remove(call: MagnumCall, key: string): Promise<Reply> {
  const template = await findChangeable(call, key);
  refuseInUse(call, template, "deleted");
  await saveTemplate(call, template.uuid);
  return { status: 204 };
}

export const templateRoutes: readonly MagnumRoute[] = [
  { method: "GET", path: "/v1/clustertemplates", access: readers, handle: list },
  { method: "GET", path: "/v1/clustertemplates/detail", access: readers, handle: list },
  {
    method: "GET",
    path: "/v1/clustertemplates/*",
    access: readers,
    handle: async (call, key) => ({ status: 200, body: view(call, await findTemplate(call, key)) }),
  },
  {
    method: "POST",
    path: "/v1/clustertemplates",
    access: members,
    handle: (call) => templateLock.run(() => create(call)),
  },
  {
    method: "PATCH",
    path: "/v1/clustertemplates/*",
    access: members,
    handle: (call, key) => templateLock.run(() => update(call, key)),
  },
  {
    method: "DELETE",
    path: "/v1/clustertemplates/*",
    access: members,
    handle: (call, key) => templateLock.run(() => remove(call, key)),
  },
];
