import type { Pod } from "./objects.ts";

export interface Obstacle {
  readonly message: string;
  /** Whether the obstacle will stay until someone acts. */
  readonly stuck: boolean;
}

const passing = ["ContainerCreating", "PodInitializing"];
/** Until a new claim is bound, its pod is unschedulable too. */
const schedulingPatience = 30_000;

/** What keeps a pod from running, if Kubernetes has said. */
export function obstacleOf({ metadata, status }: Pod, now: number): Obstacle | undefined {
  for (const { name, state } of status?.containerStatuses ?? []) {
    const { reason = "", message } = state?.waiting ?? {};
    if (reason && !passing.includes(reason))
      return { message: `${name}: ${[reason, message].filter(Boolean).join(": ")}`, stuck: true };
  }
  const unplaced = status?.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  const age = now - Date.parse(metadata.creationTimestamp ?? "");
  return unplaced && { message: unplaced.message ?? "no node takes it", stuck: age > schedulingPatience };
}
