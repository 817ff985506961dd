import fc from "fast-check";
import { expect, test } from "vitest";
import { bytesIn, reservationFor } from "./reservation.ts";

const asking = (memory) => ({ resources: { requests: { memory } } });
const podAsking = (memory, phase = "Running") => ({ spec: { containers: [asking(memory), {}] }, status: { phase } });

async function outcome({ mebibytes = 4096, pods = [], files = {}, status = 200, ...inputs }) {
  const disk = { "/proc/meminfo": `MemTotal:   ${mebibytes * 1024} kB\n`, ...files };
  const answerTo = (url) =>
    url.includes("/pods") ? { items: pods } : { status: { allocatable: { memory: "4000Mi" } } };
  const host = {
    nodeName: "a",
    read: (path) => disk[path],
    request: async ({ url }) => ({ status, body: JSON.stringify(answerTo(url)) }),
  };
  const warnings = [];
  const log = { warn: (message) => warnings.push(message) };
  const all = { isMaster: false, extraArgs: "", access: { server: "https://a" }, settings: "{}", ...inputs };
  const reservation = await reservationFor({ host, log }, all);
  return reservation?.memory ?? (warnings.length > 0 ? "postponed" : "none");
}

test.each([
  ["a new worker", { settings: undefined, status: 0 }, "384Mi"],
  ["a new control plane", { settings: undefined, isMaster: true }, "1280Mi"],
  ["a small control plane", { settings: undefined, isMaster: true, mebibytes: 1950 }, "896Mi"],
  ["a node that the user has sized", { extraArgs: "system-reserved=memory=1Gi" }, "none"],
  ["a node with just enough room", { pods: [podAsking("3616Mi"), podAsking("1Gi", "Succeeded")] }, "384Mi"],
  ["a node whose pods would no longer fit", { pods: [podAsking("3Gi"), podAsking("545Mi")] }, "postponed"],
  ["a node with a large init container", { pods: [{ spec: { initContainers: [asking("3.9G")] } }] }, "postponed"],
  ["a node whose pod asks as a whole", { pods: [{ spec: asking("3.9G") }] }, "postponed"],
  [
    "a node whose pods use it all",
    { files: { "/sys/fs/cgroup/kubepods.slice/memory.current": "4000000000\n" } },
    "postponed",
  ],
  [
    "a node whose pods have only filled the page cache",
    {
      files: {
        "/sys/fs/cgroup/memory/kubepods/memory.usage_in_bytes": "4000000000\n",
        "/sys/fs/cgroup/memory/kubepods/memory.stat": "inactive_file 0\ntotal_inactive_file 3000000000\n",
      },
    },
    "384Mi",
  ],
  ["a node that cannot ask", { status: 0 }, "none"],
  [
    "a full node that has it already",
    { settings: '{"kubeReserved":{}}', pods: [podAsking("4Gi")], status: 0 },
    "384Mi",
  ],
])("the reservation of %s", async (_, given, expected) => {
  expect(await outcome(given)).toBe(expected);
});

test("a quantity is read in each of Kubernetes' notations", () => {
  const units = {
    "": 1,
    m: 1e-3,
    k: 1e3,
    M: 1e6,
    G: 1e9,
    E: 1e18,
    Ki: 2 ** 10,
    Mi: 2 ** 20,
    Ti: 2 ** 40,
    e6: 1e6,
    E3: 1e3,
  };
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 1e6 }), fc.constantFrom(...Object.keys(units)), (amount, unit) => {
      expect(bytesIn(`${amount}${unit}`) / (amount * units[unit])).toBeCloseTo(1, 9);
    }),
    { seed: 1 },
  );
});
