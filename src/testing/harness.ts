import { runAction } from "../host/action.ts";
import { Machine } from "../host/host.ts";
import { type Outcome, type PassInputs, runPass, runSurvey } from "../host/pass.ts";
import { Watches } from "../host/watches.ts";
import { checkWorkload } from "../host/workload-rules.ts";
import type { Survey } from "../model/safety.ts";
import type { Blob } from "../model/state/entities.ts";
import type { Commit, MemberView, RelationView, UnitView } from "../model/views/view.ts";
import type { Charm } from "../sdk/charm.ts";
import { active } from "../sdk/status.ts";
import type { WorkloadSpec } from "../sdk/workload.ts";
import { sha256 } from "../system/digest.ts";
import { FakeClock } from "./fake-clock.ts";
import { FakeSystem } from "./fake-system.ts";

export function member(data: MemberView["data"] = {}, more: Partial<MemberView> = {}): MemberView {
  return { life: "alive", nodeName: "remote-0", address: "192.0.2.9", lost: false, data, ...more };
}

export function relationView(endpoint: string, more: Partial<RelationView> = {}): RelationView {
  const empty = {
    config: {},
    members: {},
    departed: {},
    applicationData: {},
    received: {},
    ownData: {},
    ownApplicationData: {},
    sent: {},
  };
  const goal = Object.fromEntries(Object.entries(more.members ?? {}).map(([name, { life }]) => [name, life]));
  return { endpoint, life: "alive", application: "remote", goal, ...empty, ...more };
}

/** Answers for any name, so that a test need not list the artifacts and profiles that a charm uses. */
function anything<T>(make: (name: string) => T): Record<string, T> {
  return new Proxy({}, { get: (_, name) => make(String(name)) });
}

/** Runs one unit of a charm on a fake machine: a view goes in, and a commit comes out. */
export class Harness {
  readonly clock = new FakeClock();
  readonly system = new FakeSystem(this.clock);
  /** What passes have committed ahead of their ends. */
  readonly early: Commit[] = [];
  /** What a Kubernetes charm last applied. */
  workload?: WorkloadSpec;
  private machine = new Machine(this.system);
  private memory = new Map<string, unknown>();

  constructor(private readonly charm: Charm) {}

  /** The disk and the services stay, and all that was in memory is lost. */
  restartAgent(): void {
    this.machine = new Machine(this.system);
    this.memory = new Map();
  }

  async pass(view: Partial<UnitView> = {}): Promise<Outcome["commit"]> {
    return (await this.clock.settle(runPass(this.inputs(view)))).commit;
  }

  survey(view: Partial<UnitView> = {}): Promise<Survey> {
    return this.clock.settle(runSurvey(this.inputs(view)));
  }

  act(name: string, params: object, view: Partial<UnitView> = {}): Promise<Commit> {
    return this.clock.settle(runAction(this.inputs(view), { id: "1", name, params: JSON.stringify(params) }));
  }

  private inputs(view: Partial<UnitView>): PassInputs {
    const { charm, machine, memory } = this;
    const identity = { name: `${charm.name}/0`, application: charm.name, charm: charm.name };
    const unit: UnitView = {
      ...identity,
      life: "alive",
      config: {},
      permitted: false,
      certificates: anything(() => "first"),
      relations: {},
      ...view,
    };
    const artifacts = anything((id): Blob => ({ sha256: sha256(id), size: 1 }));
    return {
      charm,
      unit,
      machine,
      memory,
      signal: new AbortController().signal,
      watches: new Watches(this.system, () => undefined),
      surroundings: {
        cluster: "test",
        clusterUuid: "uuid",
        machine: "node-0",
        nodeName: "node-0",
        address: "192.0.2.1",
        epoch: 0,
        artifacts,
        images: {},
      },
      applyWorkload: async (_, __, spec) => {
        checkWorkload(spec);
        this.workload = spec;
        return active();
      },
      commit: async (commit) => void this.early.push(commit),
      sign: async (profile, publicKey) => ({ certificate: `${profile} for ${publicKey}`, ca: "authority\n" }),
    };
  }
}
