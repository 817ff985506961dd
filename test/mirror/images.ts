/** The images that a cluster itself runs, with the users and entry points that upstream's Dockerfiles give them. */
import { existsSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { releases } from "../../src/releases/releases.ts";
import { programPath } from "./places.ts";
import { hasImage, layerOf, pushImage } from "./push.ts";

const Env = ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"];

/** These are the bytes that `setcap cap_net_bind_service=+ep` stores. */
const mayBindLowPorts = { "SCHILY.xattr.security.capability": "\x01\0\0\x02\0\x04".padEnd(20, "\0") };

const users = [
  { name: "etc", type: "directory" },
  { name: "etc/passwd", mode: 0o644, content: "nonroot:x:65532:65532:nonroot:/home/nonroot:/sbin/nologin\n" },
  { name: "etc/group", mode: 0o644, content: "nonroot:x:65532:\n" },
];

/** conda-forge's Traefik needs no library, but it is started by glibc's loader. */
const loader = process.arch === "x64" ? "/lib64/ld-linux-x86-64.so.2" : "/lib/ld-linux-aarch64.so.1";

function fileAt(path, content) {
  const parts = path.split("/").slice(1);
  const parents = parts.slice(1).map((_, index) => ({ name: parts.slice(0, index + 1).join("/"), type: "directory" }));
  return [...parents, { name: path.slice(1), content }];
}

const metallbImage = (name) => ({
  component: "metallb",
  nameOf: (version) => `quay.io/metallb/${name}:v${version}`,
  config: { Env, User: "0", Entrypoint: [`/${name}`], WorkingDir: "/" },
  layersOf: (content) => [users, [{ name, content }]],
});

/** Each is listed by its program's name, which is also its component's unless it says otherwise. */
const images = {
  pause: {
    nameOf: (version) => `registry.k8s.io/pause:${version}`,
    config: { Env, User: "65535:65535", Entrypoint: ["/pause"], WorkingDir: "/" },
    layersOf: (content) => [[{ name: "pause", content }]],
  },
  coredns: {
    nameOf: (version) => `registry.k8s.io/coredns/coredns:v${version}`,
    config: { Env, User: "nonroot:nonroot", Entrypoint: ["/coredns"], WorkingDir: "/" },
    layersOf: (content) => [users, [{ name: "coredns", content, pax: mayBindLowPorts }]],
  },
  "metrics-server": {
    component: "metricsServer",
    nameOf: (version) => `registry.k8s.io/metrics-server/metrics-server:v${version}`,
    config: { Env, User: "65534", Entrypoint: ["/metrics-server"], WorkingDir: "/" },
    layersOf: (content) => [users, [{ name: "metrics-server", content }]],
  },
  "metallb-controller": metallbImage("controller"),
  "metallb-speaker": metallbImage("speaker"),
  traefik: {
    nameOf: (version) => `registry-1.docker.io/library/traefik:v${version}`,
    // Upstream's entry point is a script that hands its arguments to this program.
    config: { Env, Entrypoint: ["/usr/local/bin/traefik"] },
    layersOf: (content) => [[...fileAt(loader, readFileSync(loader)), ...fileAt("/usr/local/bin/traefik", content)]],
  },
};

/** Pushes an image for each of these programs that has been built. */
export async function pushClusterImages(mirror) {
  for (const { upstream, addons } of releases) {
    for (const [programName, { component = programName, nameOf, config, layersOf }] of Object.entries(images)) {
      const version = { ...upstream, ...addons }[component];
      const name = nameOf(version);
      const program = programPath(programName, version);
      if (!existsSync(program) || (await hasImage(mirror, name))) continue;
      const layers = await Promise.all(layersOf(await readFile(program)).map(layerOf));
      await pushImage(mirror, name, { layers, config });
    }
  }
}
