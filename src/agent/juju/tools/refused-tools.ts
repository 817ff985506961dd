/** Juju's tools that have nothing to work on here. Each says so, where a missing program would leave a charm's author guessing. */
import type { Tools } from "./tool.ts";

const refusing = (refusal: string, names: readonly string[]): Tools =>
  Object.fromEntries(names.map((name) => [name, { refusal, run: () => undefined }]));

export const refusedTools: Tools = {
  ...refusing("Keelson gives no charm its cloud credentials", ["credential-get"]),
  ...refusing("Keelson collects no metrics from charms", ["add-metric"]),
  ...refusing("Keelson keeps no list of payloads", ["payload-register", "payload-status-set", "payload-unregister"]),
  ...refusing("Keelson runs no pod-spec charms", [
    "pod-spec-get",
    "pod-spec-set",
    "k8s-spec-get",
    "k8s-spec-set",
    "k8s-raw-get",
    "k8s-raw-set",
  ]),
};
