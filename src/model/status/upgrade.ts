/** Where an upgrade stands. */
import { describeStep, describeSteps, stepInWords } from "../../releases/wording.ts";
import type { Cluster, ComponentRecord } from "../state/entities.ts";
import type { UpgradeSummary } from "./status.ts";

function standingOf(record: ComponentRecord, step: string): Pick<UpgradeSummary, "stage" | "message" | "hint"> {
  if (record.fault) {
    return {
      stage: "failed",
      message: `the upgrade cannot go on, as a download failed: ${record.fault.message}`,
      hint: "The cluster runs on as it is. Mend the download, or correct `version` in the file, and run `keelson up` again.",
    };
  }
  if (record.previous) return { stage: "moving", message: `upgrading ${step}`, hint: "" };
  if (record.snapshot)
    return { stage: "snapshot", message: `upgrading ${step}, first with a snapshot of etcd`, hint: "" };
  return {
    stage: "waiting",
    message: `waiting to upgrade ${step}`,
    hint: "A step begins when its programs are fetched and the whole cluster is ready.",
  };
}

export function summarizeUpgrade({ components: record }: Cluster): UpgradeSummary | undefined {
  if (!record) return;
  const { previous, running, ahead } = record;
  const underWay = previous ? [describeStep(previous, running)] : [];
  const [step, ...remaining] = [...underWay, ...describeSteps(running, ahead)].map(stepInWords);
  return step === undefined ? undefined : { step, remaining, ...standingOf(record, step) };
}
