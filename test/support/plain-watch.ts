import { expect } from "vitest";
import { eventually } from "./site.ts";

/** A watch that names no resource version lists a quiet kind, and then reports a change to it. */
export async function expectPlainWatchWorks(cluster) {
  async function watch() {
    const lines = await cluster.kubectl("get", "--raw=/api/v1/namespaces?watch=1&timeoutSeconds=5");
    const events = lines.split("\n").map((line) => JSON.parse(line));
    return events.map(({ type, object }) => `${type} ${object.metadata.name ?? object.message}`);
  }
  // A write to another kind leaves the cache of namespaces behind etcd's newest revision.
  await cluster.kubectl("create", "configmap", `elsewhere-${Date.now()}`);
  const listed = await watch();
  expect(listed).toContain("ADDED default");
  expect(listed.filter((event) => event.startsWith("ERROR"))).toEqual([]);

  // The first label gives the watch time to begin, so that it sees the second.
  const label = () => cluster.kubectl("label", "--overwrite", "namespace", "default", `at=${Date.now()}`);
  await eventually(async () => {
    const [seen] = await Promise.all([watch(), label().then(label)]);
    expect(seen).toContain("MODIFIED default");
  });
}
