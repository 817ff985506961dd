/** What a node group may set on its machines. Each of these amounts to root on them. */
import { quote } from "../../basics/suggest.ts";
import { deferred, either, map, section, text } from "../fields.ts";
import { hints, policies } from "../policy/policy.ts";
import { sizeOfText, yamlDocument } from "./documents.ts";

/** A path that is, holds, or lies in one of these cannot be the user's. */
const reservedPaths: Readonly<Record<string, string>> = {
  "/etc/keelson": "is Keelson's own",
  "/opt/keelson": "is Keelson's own",
  "/run/keelson": "is Keelson's own",
  "/var/lib/keelson": "is Keelson's own",
  "/var/lib/etcd": "holds etcd's data",
  "/etc/cni/net.d/10-bridge.conflist": "is written for network.cni",
  "/etc/cni/net.d/10-vxlan.conflist": "is written for network.cni",
  "/dev": "holds no ordinary files",
  "/proc": "holds no ordinary files",
  "/sys": "holds no ordinary files",
};

/** A drop-in would change one of these services with no turn and no way back, so those are refused as well. */
const ownServices = "keelson-[^/]*|kubelet|kube-(proxy|apiserver|controller-manager|scheduler)|etcd|containerd|docker";
const ownUnit = new RegExp(`^/etc/systemd/system/(${ownServices})\\.service(\\.d/|$)`);

export const overlapsPath = (one: string, other: string): boolean =>
  `${one}/`.startsWith(`${other}/`) || `${other}/`.startsWith(`${one}/`);

function pathProblem(path: string): string | undefined {
  const [root, ...names] = path.split("/");
  const isPlain = (name: string): boolean => !/^\.{0,2}$|\p{Cc}/u.test(name) && Buffer.byteLength(name) <= 200;
  if (root !== "" || names.length === 0 || path.length > 1024 || !names.every(isPlain))
    return `${quote(path)} is not a plain, absolute path of a file, such as /etc/example.conf.`;
  const reserved = Object.entries(reservedPaths).find(([other]) => overlapsPath(path, other));
  if (reserved) return `${quote(path)} cannot be written, since ${reserved.join(" ")}. Choose another path.`;
  if (ownUnit.test(path)) return `${quote(path)} is part of a service of Keelson's. Use that service's own settings.`;
}

function summaryOfFile(file: unknown): unknown {
  return typeof file === "object" ? `a file with mode ${Object(file).mode}` : sizeOfText(file);
}

function file() {
  const mode = text((value) =>
    /^0?[0-7]{3}$/.test(value) ? undefined : `${quote(value)} is not a mode such as 0644.`,
  );
  const isMap = (input: unknown): boolean => typeof input === "object";
  return either(text(), section({ content: text(), mode }), isMap).register(hints, {
    document: "text",
    summary: summaryOfFile,
  });
}

export const machineSettings = {
  kubelet: deferred(yamlDocument)
    .optional()
    .describe("Fields that are merged into the KubeletConfiguration of the group's nodes.")
    .register(policies, { access: "admin", fixed: false, secret: true })
    .register(hints, { document: "yaml" }),
  containerd: text()
    .optional()
    .describe("TOML that is merged into containerd's configuration on the group's nodes.")
    .register(policies, { access: "admin", fixed: false, secret: true })
    .register(hints, { document: "text", summary: sizeOfText }),
  files: deferred(() => map(text(pathProblem), file()))
    .optional()
    .describe("Files to keep on the group's machines, by path. Each is its text, or `content` and `mode`.")
    .register(policies, { access: "admin", fixed: false, secret: true })
    .register(hints, { itemized: true }),
};
