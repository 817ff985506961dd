import * as z from "zod";
import { applyEdit } from "../../controller/edits/edits.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { settingNames } from "../../spec/cloud-settings.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import type { NodeGroup } from "../../spec/spec.ts";
import { bounds, nodeGroupBody } from "./bodies.ts";
import {
  HttpError,
  invalid,
  type MagnumCall,
  type MagnumRoute,
  parseBody,
  pick,
  type Reply,
  superusers,
} from "./call.ts";
import { change, findCluster, findGroup, refuseEmpty, statusIn } from "./clusters.ts";
import { applyJsonPatch } from "./json-patch.ts";
import { pageOf } from "./paging.ts";
import { refuseUnknown, sizeOf } from "./to-spec.ts";
import { boundsOf, clusterLabels, defaultWorkersOf, groupView, isDefault, roleLabel } from "./views.ts";

const since = 9;

async function groupsOf(call: MagnumCall, state: State): Promise<ReturnType<typeof groupView>[]> {
  const status = await statusIn(call, state);
  return Object.entries(state.cluster.spec.nodeGroups).map(([name, group]) =>
    groupView(call, state, status, name, group),
  );
}

async function show(call: MagnumCall, state: State, key: string, status: number): Promise<Reply> {
  return { status, body: pick("node group", await groupsOf(call, state), key) };
}

/** With no bounds, the group's are forgotten. */
function keepBounds(
  draft: Draft,
  name: string,
  given?: { min_node_count: number | null; max_node_count: number | null },
): void {
  const record = draft.get("magnum", "") ?? { groups: {} };
  const count = draft.cluster.spec.nodeGroups[name]?.count ?? 0;
  const min = given?.min_node_count ?? 0;
  const max = given?.max_node_count ?? null;
  if (count < min || count > (max ?? count))
    throw invalid(`${name} has ${count} nodes, which is not from ${min} to ${max ?? "any number"}.`);
  const others = Object.entries(record.groups).filter(([other]) => other !== name);
  draft.put("magnum", "", {
    ...record,
    groups: Object.fromEntries(given ? [...others, [name, { min, max }]] : others),
  });
}

/** A label that only repeats the cluster's asks for nothing. */
function groupFrom(state: State, fields: z.output<typeof nodeGroupBody>): NodeGroup {
  const { spec } = state.cluster;
  const inherited = clusterLabels(state);
  const settings = Object.fromEntries(
    Object.entries(fields.labels ?? {}).filter(([key, value]) => inherited[key] !== value),
  );
  refuseUnknown(settings, settingNames("group"));
  if (fields.role === "master") throw invalid("A cluster has one group of masters.");
  const model = spec.nodeGroups[defaultWorkersOf(state) ?? controlGroupOf(spec)];
  const dockerArgs = model?.config["docker-extra-args"];
  return {
    role: "worker",
    count: fields.node_count ?? 1,
    taints: [],
    maxUnavailable: 1,
    autoRepair: false,
    labels: fields.role && fields.role !== "worker" ? { [roleLabel]: fields.role } : {},
    config: dockerArgs ? { "docker-extra-args": dockerArgs } : {},
    flavor: fields.flavor_id ?? model?.flavor,
    image: fields.image_id ?? model?.image,
    volumeSize: sizeOf(fields.docker_volume_size) ?? model?.volumeSize,
    settings: Object.keys(settings).length > 0 ? settings : undefined,
  };
}

export const nodeGroupRoutes: readonly MagnumRoute[] = [
  {
    method: "GET",
    path: "/v1/clusters/*/nodegroups",
    access: superusers,
    since,
    async handle(call, cluster) {
      const groups = (await groupsOf(call, findCluster(call, cluster))).filter(
        ({ role }) => role === (call.query.get("role") ?? role),
      );
      return { status: 200, body: pageOf(call, "nodegroups", groups) };
    },
  },
  {
    method: "GET",
    path: "/v1/clusters/*/nodegroups/*",
    access: superusers,
    since,
    handle: (call, cluster, key) => show(call, findCluster(call, cluster), key, 200),
  },
  {
    method: "POST",
    path: "/v1/clusters/*/nodegroups",
    access: superusers,
    since,
    async handle(call, cluster) {
      const state = findCluster(call, cluster);
      const fields = parseBody(nodeGroupBody, call.body);
      refuseEmpty(call, fields.node_count);
      await change(call, state, (draft) => {
        const { spec } = draft.cluster;
        if (Object.hasOwn(spec.nodeGroups, fields.name))
          throw new HttpError(409, `A node group named ${fields.name} exists already.`);
        const changes = applyEdit(draft, {
          ...spec,
          nodeGroups: { ...spec.nodeGroups, [fields.name]: groupFrom(draft, fields) },
        });
        keepBounds(draft, fields.name, fields);
        return changes;
      });
      return show(call, state, fields.name, 202);
    },
  },
  {
    method: "PATCH",
    path: "/v1/clusters/*/nodegroups/*",
    access: superusers,
    since,
    async handle(call, cluster, key) {
      const state = findCluster(call, cluster);
      await change(call, state, (draft) => {
        const name = findGroup(draft, key);
        const { min, max } = boundsOf(draft, name);
        const patched = applyJsonPatch({ min_node_count: min, max_node_count: max }, call.body, Object.keys(bounds));
        keepBounds(draft, name, parseBody(z.object(bounds), patched));
        return [];
      });
      return show(call, state, key, 202);
    },
  },
  {
    method: "DELETE",
    path: "/v1/clusters/*/nodegroups/*",
    access: superusers,
    since,
    async handle(call, cluster, key) {
      await change(call, findCluster(call, cluster), (draft) => {
        const name = findGroup(draft, key);
        const { spec } = draft.cluster;
        if (isDefault(draft, name)) throw invalid(`${name} is a default node group, which cannot be deleted.`);
        keepBounds(draft, name);
        const { [name]: _, ...nodeGroups } = spec.nodeGroups;
        return applyEdit(draft, { ...spec, nodeGroups });
      });
      return { status: 204 };
    },
  },
];
