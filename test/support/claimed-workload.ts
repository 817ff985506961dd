import { serverPodSpec } from "./cluster.ts";

/** A Deployment, and the claim of the same name that its pods have at /data. */
export function claimedWorkload(name) {
  const labels = { app: name };
  const pod = serverPodSpec({ volumes: [{ name: "data", persistentVolumeClaim: { claimName: name } }] });
  pod.containers[0].volumeMounts = [{ name: "data", mountPath: "/data" }];
  return [
    {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "10Mi" } } },
    },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
    },
  ];
}
