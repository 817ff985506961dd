import { containerRuntime } from "../../../interfaces/container-runtime.ts";
import { pluginDirectory } from "../../../interfaces/kubernetes-cni.ts";
import { encodeVersions, type RuntimeVersions } from "../../../releases/containerd-facts.ts";
import { packagedVersions } from "../../../releases/releases.ts";
import {
  active,
  allDone,
  type Charm,
  type Config,
  type Context,
  defineCharm,
  maintenance,
  option,
} from "../../../sdk/index.ts";
import { keepAgentPrograms } from "../../machine/agent-programs.ts";
import { isContainer } from "../../machine/machine-facts.ts";
import { keepPlacedFiles } from "../../machine/placed-files.ts";
import { decodeFiles, settingsOption } from "../../machine/settings.ts";
import { importUserImages } from "../../machine/user-images.ts";
import { mountVolume } from "../../machine/volume.ts";
import { configFile, configPath, ignoredTables, loginTables } from "./config.ts";
import { externalPluginDirectory, keepExternalPlugins } from "./external-plugins.ts";
import {
  dropSavedImages,
  type ImageFamily,
  importCommand,
  importMissing,
  keepSavedImages,
  listImages,
  listPinned,
  pause,
  pin,
  removeImages,
  type SuppliedImage,
  suppliedImage,
  unpin,
  versionOption,
} from "./images.ts";
import { chooseInstallation, hostInstallation, type Installation, runsHostPackages } from "./installation.ts";
import { keepOperatorImages } from "./operator-images.ts";
import type { Tables } from "./tables.ts";

const options = {
  version: option.string("The containerd version. It is empty while every node keeps its host's own."),
  "runc-version": option.string("The runc version."),
  "cni-version": option.string("The version of the CNI plug-ins."),
  "pause-version": option.string("The version of the pause image."),
  "keeps-host-packages": option.boolean("A node that runs its host's own containerd goes on with that."),
  "external-network": option.boolean("The user brings the pod network."),
  "operator-image": option.string("The operators' image, while every node must have it."),
  "base-image": option.string("The image that that is built on."),
  "registry-file-settings": settingsOption("registries"),
  "registry-login-settings": settingsOption("registries"),
};
const endpoints = { node: containerRuntime.requirer };
type RuntimeContext = Context<typeof options, typeof endpoints>;

function versionsOf({ config }: RuntimeContext): RuntimeVersions {
  return {
    containerd: config.version,
    runc: config["runc-version"],
    cni: config["cni-version"],
    pause: config["pause-version"],
  };
}

function addonImagesOf(config: Config, families: readonly ImageFamily[]): SuppliedImage[] {
  return families.flatMap((family) => {
    const version = String(config[versionOption(family)] ?? "");
    // The option is empty in a cluster that does not have the add-on.
    return version ? [suppliedImage(family, version)] : [];
  });
}

const cgroupDriverOf = ({ host }: RuntimeContext): string =>
  host.read("/sys/fs/cgroup/cgroup.controllers") === undefined ? "cgroupfs" : "systemd";

const networkConfigsOf = ({ config }: RuntimeContext): string =>
  config["external-network"] ? pluginDirectory : "/etc/keelson/cni";

async function runContainerd(
  context: RuntimeContext,
  installation: Installation,
  pauseImage: string,
  imagesFirst: readonly SuppliedImage[],
): Promise<void> {
  const { config, endpoints, host, log } = context;
  const given: Tables = JSON.parse(endpoints.node.settings || "{}");
  for (const table of ignoredTables(installation.format, given))
    log.warn(`[${table}] is for another major version of containerd, and has no effect on ${host.nodeName}`);
  const logins = loginTables(installation.format, JSON.parse(config["registry-login-settings"] || "{}"));
  const settings = {
    format: installation.format,
    programs: installation.programs,
    pauseImage,
    cgroupDriver: cgroupDriverOf(context),
    inContainer: isContainer(host),
    network: {
      programs: config["external-network"] ? externalPluginDirectory : installation.cniDirectory,
      configs: networkConfigsOf(context),
    },
  };
  await host.service({
    name: "containerd",
    description: "containerd, the container runtime",
    type: "notify",
    command: [installation.containerd, `--config=${configPath}`],
    files: [configFile(settings, { ...given, ...logins }), ...installation.wrappers],
    proxied: true,
    requires: await mountVolume(context),
    // Pods carry on while it restarts.
    settings: {
      Delegate: "yes",
      KillMode: "process",
      TasksMax: "infinity",
      LimitNOFILE: "1048576",
      ...installation.settings,
    },
    // A pod that came before a new pause image would have it pulled. The restart may be what mends a failure here.
    beforeRestart: () =>
      listPinned(host)
        .then((pinned) => importMissing(host, imagesFirst, pinned))
        .catch(() => undefined),
  });
}

/** Imports the users' archives, and returns the names of those of their images that are for this node's architecture. */
async function keepUserImages(context: RuntimeContext): Promise<string[]> {
  const { cluster, host } = context;
  const present = await importUserImages(context, {
    list: () => listImages(host),
    importCommand: (archive) => [...importCommand, archive],
    remove: (names) => removeImages(host, names),
  });
  const names = new Set(cluster.images.flatMap((image) => image.names).filter((name) => present.has(name)));
  if (names.size === 0) return [];
  // In containerd 2 an import takes away the labels that the name had, so this must come after it.
  const pinned = await listPinned(host);
  for (const name of names) if (!pinned.has(name)) await pin(host, name);
  return [...names];
}

/** Imports and pins all that the node must have, and leaves to the kubelet what it no longer must. */
async function keepImages(
  context: RuntimeContext,
  images: readonly SuppliedImage[],
): Promise<{ operatorAgent?: string }> {
  const { config, host } = context;
  const pinned = await listPinned(host);
  await importMissing(host, images, pinned);
  const { "operator-image": operator, "base-image": base } = config;
  const operatorAgent = operator && (await keepOperatorImages(host, pinned, { operator, base }));
  const loaded = await keepUserImages(context);
  const wanted = [...images.map(({ reference }) => reference), operator, base, ...loaded];
  for (const name of pinned) if (!wanted.includes(name)) await unpin(host, name);
  return { operatorAgent };
}

function versionOptions(families: readonly ImageFamily[]): Record<never, never> {
  return Object.fromEntries(
    families.map((family) => [
      versionOption(family),
      option.string(`The version of the ${family.title} image that every node is given.`),
    ]),
  );
}

/** `families` are the images that any add-on may need. */
export const defineContainerd = (families: readonly ImageFamily[]): Charm =>
  defineCharm({
    name: "containerd",
    options: { ...versionOptions(families), ...options },
    endpoints,

    async reconcile(context) {
      const { config, host } = context;
      // The files come first, since containerd's settings or the kubelet's may name them.
      const files = [context.endpoints.node.files, config["registry-file-settings"]].flatMap(decodeFiles);
      const unwritten = await keepPlacedFiles(context, files);
      const isKept = config["keeps-host-packages"] && runsHostPackages(host);
      if (!isKept && !config.version) return maintenance("the controller is choosing this machine's runtime");
      const pauseImage = suppliedImage(pause, isKept ? packagedVersions.pause : config["pause-version"]);
      const images = [pauseImage, ...addonImagesOf(config, families)];
      const supplied = isKept ? [] : images;
      const [installation] = await allDone([
        isKept ? hostInstallation(host) : chooseInstallation(context, versionsOf(context)),
        allDone(supplied.map(({ artifact }) => host.artifact(artifact))),
      ]);
      await runContainerd(context, installation, pauseImage.reference, supplied);
      if (config["external-network"] && installation.programs)
        await keepExternalPlugins(context, config["cni-version"]);
      await (isKept ? keepSavedImages(host, images) : dropSavedImages(host));
      // This comes before the announcement, so that no pod reaches a new node ahead of its image.
      const { operatorAgent } = await keepImages(context, images);
      context.endpoints.node.announce({
        socket: "unix:///run/containerd/containerd.sock",
        cgroupDriver: cgroupDriverOf(context),
        cniDirectory: networkConfigsOf(context),
        operatorAgent,
        versions: isKept ? undefined : encodeVersions(versionsOf(context)),
      });
      await keepAgentPrograms(host);
      return unwritten ?? active();
    },
  });
