/** The images that a cluster itself runs, with the users and entry points that upstream's Dockerfiles give them. */
import { existsSync } from "node:fs";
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
};

/** Pushes an image for each of these programs that has been built. */
export async function pushClusterImages(mirror) {
  for (const { upstream } of releases) {
    for (const [component, { nameOf, config, layersOf }] of Object.entries(images)) {
      const name = nameOf(upstream[component]);
      const program = programPath(component, upstream[component]);
      if (!existsSync(program) || (await hasImage(mirror, name))) continue;
      const layers = await Promise.all(layersOf(await readFile(program)).map(layerOf));
      await pushImage(mirror, name, { layers, config });
    }
  }
}
