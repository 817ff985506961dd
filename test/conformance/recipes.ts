/**
 * Our own builds of the images that the conformance tests run. Each has what those tests use of upstream's image of the
 * same name, at the same paths. A layer is a list of entries, and images that have the same layer share it on a node.
 */
import { readFile } from "node:fs/promises";
import { applets, debianFile, librariesOf } from "./debian.ts";

const text = (name, content) => ({ name, content, mode: 0o644 });
const directory = (name, mode = 0o755) => ({ name, type: "directory", mode });
const link = (name, linkname) => ({ name, type: "symlink", linkname });
const program = async (name, path, mode = 0o755) => ({ name, content: await readFile(path), mode });
const fromDebian = (paths) => Promise.all(paths.map(async (name) => ({ name, content: await debianFile(name) })));

const users = `root:x:0:0:root:/root:/bin/sh
nobody:x:65534:65534:nobody:/:/bin/false
`;

const groups = `root:x:0:
nogroup:x:65534:
`;

const nginxConfig = `user nobody nogroup;
pid /tmp/nginx.pid;
error_log stderr;
events {}
http {
  access_log off;
  server {
    listen 80;
    root /usr/share/nginx/html;
  }
}
`;

const basePrograms = ["usr/bin/busybox"];

async function baseLayer(shell) {
  const names = (await applets()).filter((name) => name !== "busybox" && name !== "sh");
  return [
    ...(await fromDebian([...basePrograms, ...(await librariesOf(basePrograms))])),
    await program("usr/bin/sh", shell),
    ...names.map((name) => link(`usr/bin/${name}`, "busybox")),
    ...["usr/sbin", "usr/lib64", "root", "home", "var"].map((name) => directory(name)),
    ...["bin", "sbin", "lib", "lib64"].map((name) => link(name, `usr/${name}`)),
    directory("tmp", 0o1777),
    text("etc/passwd", users),
    text("etc/group", groups),
    text("etc/nsswitch.conf", "hosts: files dns\n"),
  ];
}

/** These programs come with the libraries that the base layer lacks. */
async function debianPrograms(paths) {
  const present = await librariesOf(basePrograms);
  const libraries = (await librariesOf(paths)).filter((path) => !present.includes(path));
  return fromDebian([...paths, ...libraries]);
}

async function clientsLayer() {
  const clients = ["curl", "dig", "getent", "nc.openbsd", "nslookup"].map((name) => `usr/bin/${name}`);
  return [...(await debianPrograms(clients)), link("usr/bin/nc", "nc.openbsd")];
}

async function agnhostLayer(path) {
  return [
    await program("agnhost", path),
    link("agnhost-2", "agnhost"),
    directory("uploads"),
    text("localhost.crt", await debianFile("localhost.crt")),
    text("localhost.key", await debianFile("localhost.key")),
  ];
}

async function nginxLayer() {
  return [
    ...(await debianPrograms(["usr/sbin/nginx"])),
    directory("var/lib/nginx"),
    text("etc/nginx/nginx.conf", nginxConfig),
    text("usr/share/nginx/html/index.html", "This is nginx.\n"),
  ];
}

/** The test of image volumes knows that it has mounted a lower layer too by finding the words `Alpine Linux` here. */
const alpineMarker = [text("etc/os-release", 'NAME="Debian, in place of the Alpine Linux that upstream has"\n')];

/** The tests read a picture's name, and never the picture. */
const pictureLayer = (name) => [text("data.json", JSON.stringify({ image: `${name}.jpg` }))];

/** Returns each repository's layers and configuration. `programs` has the paths of the compiled programs, by name. */
export async function recipesFor(programs) {
  const base = await baseLayer(programs.sh);
  const clients = await clientsLayer();
  const agnhost = [base, clients, await agnhostLayer(programs.agnhost)];
  const webServer = { Entrypoint: ["/agnhost"], Cmd: ["test-webserver"] };
  const testImages = "registry.k8s.io/e2e-test-images";
  return {
    [`${testImages}/busybox`]: { layers: [base], config: { Cmd: ["sh"] } },
    [`${testImages}/glibc-dns-testing`]: { layers: [base, clients], config: { Cmd: ["sh"] } },
    [`${testImages}/agnhost`]: { layers: agnhost, config: { Entrypoint: ["/agnhost"], Cmd: ["pause"] } },
    [`${testImages}/nautilus`]: { layers: [...agnhost, pictureLayer("nautilus")], config: webServer },
    [`${testImages}/kitten`]: { layers: [...agnhost, alpineMarker, pictureLayer("kitten")], config: webServer },
    [`${testImages}/nginx`]: {
      layers: [base, await nginxLayer()],
      config: { Cmd: ["nginx", "-g", "daemon off;"], StopSignal: "SIGQUIT" },
    },
    [`${testImages}/nonewprivs`]: {
      // It is setuid, or the test would pass whatever the runtime did.
      layers: [base, [await program("usr/local/bin/nnp", programs.nonewprivs, 0o4755)]],
      config: { Cmd: ["nnp"] },
    },
    [`${testImages}/sample-apiserver`]: {
      layers: [base, [await program("sample-apiserver", programs["sample-apiserver"])]],
      config: { Entrypoint: ["/sample-apiserver"] },
    },
    "registry.k8s.io/etcd": {
      layers: [base, [await program("usr/local/bin/etcd", programs.etcd)]],
      config: { Cmd: ["etcd"] },
    },
  };
}
