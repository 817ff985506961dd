/** `keelson/testing`: state goes in, a charm runs on a machine in memory, and state comes out. */

import type { Config, Data, Secret, UnitStatus } from "../model/state/entities.ts";
import { type Commit, mergeData, type UnitView } from "../model/views/view.ts";
import type { Charm, Endpoints } from "../sdk/charm.ts";
import type { CommandResult } from "../sdk/host.ts";
import type { ConfigOf, Options } from "../sdk/options.ts";
import { bareId } from "../sdk/secrets.ts";
import type { WorkloadSpec } from "../sdk/workload.ts";
import { baseImage } from "../spec/operator-images.ts";
import { Harness, member, relationView } from "./harness.ts";

export interface StateIn<O, E> {
  readonly config?: Partial<ConfigOf<O>>;
  /** Whether the unit leads its application. By default it does. */
  readonly leader?: boolean;
  /** How many pods the user wants of a Kubernetes charm. Default 1. */
  readonly scale?: number;
  /** By endpoint: the data of each remote unit, by its name, and of their application. */
  readonly relations?: {
    readonly [K in keyof E]?: readonly { readonly units?: Record<string, Data>; readonly applicationData?: Data }[];
  };
  /** The secrets that others have granted to the unit, by id. */
  readonly secrets?: Readonly<Record<string, Data>>;
  /** The files to put on the disk first, by path. */
  readonly files?: Data;
  /** Answers `host.run`. By default every command succeeds and prints nothing. */
  command?(words: readonly string[]): Partial<CommandResult> | undefined;
}

export interface StateOut {
  readonly files: Data;
  /** The names of the services that are running. */
  readonly services: readonly string[];
  /** What the unit has published, in the shape in which relations went in. */
  readonly relations: Readonly<Record<string, readonly { readonly data: Data; readonly applicationData: Data }[]>>;
  /** What a Kubernetes charm last applied. Its pods are ready at once. */
  readonly workload: WorkloadSpec | undefined;
  /** The charm's own secrets, by label. */
  readonly secrets: Readonly<Record<string, Data>>;
}

type PassOut = StateOut & { readonly status: Pick<UnitStatus, "kind" | "message"> };

/** One unit. Its disk, its services and what it has published last from call to call. */
export class TestUnit<O extends Options, E extends Endpoints, A> {
  private readonly harness: Harness;
  private readonly published = new Map<string, { data: Data; applicationData: Data }>();
  private readonly owned = new Map<string, Secret>();

  constructor(charm: Charm<O, E, A>) {
    this.harness = new Harness(charm as unknown as Charm);
  }

  reconcile(state: StateIn<O, E> = {}): Promise<PassOut> {
    return this.pass(this.viewOf(state));
  }

  remove(state: StateIn<O, E> = {}): Promise<PassOut> {
    return this.pass({ ...this.viewOf(state), life: "dying" });
  }

  /** Runs an action and returns its results. It throws if the action fails. */
  async runAction<K extends keyof A & string>(
    name: K,
    params: Partial<ConfigOf<A[K]>> = {},
    state: StateIn<O, E> = {},
  ): Promise<StateOut & { readonly results: unknown }> {
    const view = this.viewOf(state);
    const commit = await this.harness.act(name, params, view);
    if (commit.action?.results === undefined) throw new Error(commit.action?.message);
    return { ...this.absorb(view, commit), results: JSON.parse(commit.action.results) };
  }

  private async pass(view: Partial<UnitView>): Promise<PassOut> {
    const commit = await this.harness.pass(view);
    return { ...this.absorb(view, commit), status: { kind: commit.status.kind, message: commit.status.message } };
  }

  private viewOf(state: StateIn<O, E>): Partial<UnitView> {
    const { system } = this.harness;
    for (const [path, content] of Object.entries(state.files ?? {})) system.files.set(path, content);
    system.outside = { run: state.command };
    const given: NonNullable<StateIn<O, Endpoints>["relations"]> = state.relations ?? {};
    const relations = Object.entries(given).flatMap(([endpoint, list = []]) =>
      list.map(({ units = {}, applicationData = {} }, index) => {
        const id = `${endpoint}:${index}`;
        const application = Object.keys(units)[0]?.split("/")[0] ?? "remote";
        const { data: ownData = {}, applicationData: ownApplicationData = {} } = this.published.get(id) ?? {};
        const members = Object.fromEntries(Object.entries(units).map(([name, data]) => [name, member(data)]));
        return [id, relationView(endpoint, { application, members, applicationData, ownData, ownApplicationData })];
      }),
    );
    const granted = Object.entries(state.secrets ?? {}).map(([id, content]) => [
      bareId(id),
      { owner: "remote", revision: 1, contents: { 1: content }, grants: {} },
    ]);
    return {
      config: (state.config ?? {}) as Config,
      term: state.leader === false ? undefined : 1,
      permitted: true,
      guest: {
        kind: "sdk",
        archive: { sha256: "", size: 0 },
        options: [],
        machine: 0,
        units: {},
        settings: {},
        workload: { namespace: "test", scale: state.scale ?? 1, baseImage: baseImage({}), isPrivate: false },
      },
      relations: Object.fromEntries(relations),
      secrets: Object.fromEntries([...granted, ...this.owned]),
    };
  }

  private absorb(view: Partial<UnitView>, commit: Commit): StateOut {
    const { files, systemd } = this.harness.system;
    const commits = [...this.harness.early.splice(0), commit];
    const relations: Record<string, { data: Data; applicationData: Data }[]> = {};
    for (const [id, { endpoint, ownData, ownApplicationData }] of Object.entries(view.relations ?? {})) {
      const writes = commits.map((each) => each.relations?.[id] ?? {});
      const bags = {
        data: writes.reduce((data, { unit = {} }) => mergeData(data, unit), ownData),
        applicationData: writes.reduce(
          (data, { application = {} }) => mergeData(data, application),
          ownApplicationData,
        ),
      };
      this.published.set(id, bags);
      relations[endpoint] = [...(relations[endpoint] ?? []), bags];
    }
    for (const { id, secret } of commits.flatMap(({ secrets = [] }) => secrets)) {
      if (secret) this.owned.set(id, secret);
      else this.owned.delete(id);
    }
    return {
      files: Object.fromEntries(files),
      workload: this.harness.workload,
      services: [...systemd.services.keys()].filter((name) => systemd.running(name)),
      relations,
      secrets: Object.fromEntries([...this.owned.values()].map((each) => [each.label, each.contents[each.revision]])),
    };
  }
}
