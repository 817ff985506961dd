import fc from "fast-check";
import { expect, test } from "vitest";
import { parseClusterFile } from "../cluster-file.ts";
import { formatMount, overlap, parseMount } from "./mounts.ts";
import { parsePort } from "./ports.ts";

function read(provider, group = {}) {
  const file = { name: "demo", provider, nodeGroups: { control: { role: "control-plane", ...group } } };
  return parseClusterFile(Buffer.from(JSON.stringify(file)), "cluster.yaml", () => []);
}

test("a port is on the loopback unless the file names an address", () => {
  expect(parsePort("8080:80")).toEqual({ address: "127.0.0.1", port: 8080, clusterPort: 80, protocol: "tcp" });
  expect(parsePort("0.0.0.0:5353:53/udp")).toEqual({
    address: "0.0.0.0",
    port: 5353,
    clusterPort: 53,
    protocol: "udp",
  });
});

test("a port with no quotes is not taken for a number in base 60", () => {
  const file = "name: demo\nprovider:\n  ports:\n    - 22:22\nnodeGroups: {control: {role: control-plane}}\n";
  expect(parseClusterFile(Buffer.from(file), "cluster.yaml", () => []).provider).toMatchObject({ ports: ["22:22"] });
});

test.each([
  [{ ports: ["80"] }, '"80" is not a published port. Write it as 8080:80'],
  [{ ports: ["0:80"] }, "0 is not a port"],
  [{ ports: ["8080:65536"] }, "65536 is not a port"],
  [{ ports: ["1.2.3:8080:80"] }, '"1.2.3" is not an IPv4 address'],
  [{ ports: ["8080:80", "0.0.0.0:8080:81"] }, "provider.ports[1]: 0.0.0.0:8080 is published twice"],
  [{ ports: Array.from({ length: 101 }, (_, index) => `${index + 1}:80`) }, "at most 100"],
  [{ mounts: ["./src"] }, '"./src" is not a mount'],
  [{ mounts: ["./src:src"] }, "is not a mount"],
  [{ mounts: ["./src:/src:z"] }, "is not a mount"],
  [{ mounts: ["./src:/src/../etc"] }, "is not a plain path"],
  [{ mounts: ["./src:/"] }, "a machine keeps its own files in"],
  [{ mounts: ["./src://var/lib/keelson/"] }, "a machine keeps its own files in /var,"],
  [{ mounts: ["./src:/opt"] }, "a machine keeps its own files in /opt/cni"],
  [{ mounts: ["./src:/srv"] }, "sets the mode of /srv as it boots"],
  [{ mounts: ["./a:/src", "./b:/src/b"] }, 'provider.mounts[1]: "/src/b" overlaps the mount at "/src"'],
  [{ type: "ssh", mounts: ["./a:/src"] }, 'unknown field "mounts"'],
])("%j is refused", (provider, message) => {
  expect(() => read(provider)).toThrow(message);
});

test("one number may be published for both protocols, and on two addresses", () => {
  expect(() => read({ ports: ["53:53", "53:53/udp", "127.0.0.2:53:53"] })).not.toThrow();
});

test("a node group's file cannot lie in a mount, where writing and removing it would change the user's folder", () => {
  expect(() => read({ mounts: ["./a:/mnt"] }, { files: { "/mnt/motd": "hello" } })).toThrow("would be written into");
});

test("any folder's name survives being written and read, and no mount covers what Keelson deletes", () => {
  const word = fc.constantFrom("var", "opt", "lib", "keelson", "src", "a b", "", ":", ":ro", ":/x", "$HOME", "é");
  const path = fc.array(word, { maxLength: 4 }).map((words) => `/${words.join("/")}`);
  fc.assert(
    fc.property(path, path, fc.boolean(), (source, target, isReadOnly) => {
      const mount = parseMount(formatMount({ source, target, isReadOnly }));
      if (typeof mount === "string") return;
      expect(parseMount(formatMount(mount))).toEqual(mount);
      if (!target.includes(":")) expect(mount).toMatchObject({ source, isReadOnly });
      for (const own of ["/var/lib/keelson", "/opt/keelson"]) expect(overlap(mount.target, own)).toBe(false);
    }),
    { seed: 18, numRuns: 500 },
  );
});
