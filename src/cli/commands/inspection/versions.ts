import { componentNames, namesIn, type SourceChoice } from "../../../releases/components.ts";
import type { Support } from "../../../releases/end-of-life.ts";
import {
  type ClusterVersions,
  type Offer,
  type OfferedRelease,
  offerFrom,
  type UpgradeOption,
} from "../../../releases/offer.ts";
import { componentTitles, versionInWords } from "../../../releases/wording.ts";
import { connect, connectFor, hasStore } from "../../connect.ts";
import { type Formatted, print, printable, table } from "../../output/output.ts";

const remarks: Readonly<Record<Support, string>> = { supported: "", ending: " (soon)", ended: " (passed)" };

const sourceLine = ({ source, reason }: SourceChoice): string => `Programs come from ${source}, because ${reason}.`;

function noteOn(release: OfferedRelease, { source }: SourceChoice): string {
  if (!release.available) return `not in ${source}`;
  return release.default ? "default" : "";
}

function renderOffer({ source, releases }: Offer): string {
  const [first, ...others] = componentNames.map((name) => componentTitles[name].toUpperCase());
  const rows = releases.map((release) => {
    const [kubernetes = "", ...versions] = componentNames.map((name) => release.components[name]);
    return [kubernetes, release.endOfLife + remarks[release.support], ...versions, noteOn(release, source)];
  });
  const footer = printable(`${sourceLine(source)} ${source.hint}`.trim());
  return `${table([[first ?? "", "END OF LIFE", ...others, ""], ...rows])}\n\n${footer}`;
}

function optionLines({ version, steps, obstacle }: UpgradeOption): string[] {
  const file = version ? `With \`version: "${version}"\` in its file` : "With its file as it is";
  if (obstacle) return ["", `${file}, \`keelson up\` would refuse: ${obstacle}`];
  return ["", `${file}, \`keelson up\` would upgrade:`, ...steps.map((step, index) => `  ${index + 1}. ${step}`)];
}

function renderCluster({ name, source, components, endOfLife, support, upgrade, options }: ClusterVersions): string {
  const rows = namesIn(components).map((each) => [
    `  ${componentTitles[each]}`,
    versionInWords(components[each] ?? ""),
  ]);
  const end = endOfLife ? `Its end of life is ${endOfLife}${remarks[support]}.` : "It is past its end of life.";
  const lines = [`${name} runs Kubernetes ${components.kubernetes}. ${end}`, table(rows.slice(1))];
  if (upgrade) lines.push("", `Now: ${upgrade.message}`, ...upgrade.remaining.map((step) => `  then ${step}`));
  lines.push(...options.flatMap(optionLines));
  if (!upgrade && options.length === 0) lines.push("", "This Keelson has nothing newer for it.");
  return printable([...lines, "", sourceLine(source)].join("\n"));
}

/** It is the controller that fetches, so its source counts. Where there is none yet, this does not start one. */
async function currentOffer(): Promise<Offer> {
  if (hasStore()) return (await connect()).client.call("Clusters.Releases", {});
  const { Artifacts, settingsFromEnvironment } = await import("../../../artifacts/artifacts.ts");
  const { bundleDirectory } = await import("../../installation.ts");
  return offerFrom(await new Artifacts(settingsFromEnvironment(bundleDirectory)).source(), Date.now());
}

export async function versions(cluster: string | undefined, options: Formatted): Promise<void> {
  if (cluster === undefined) {
    const offer = await currentOffer();
    return print(options, offer, () => renderOffer(offer));
  }
  const result = await (await connectFor(cluster)).client.call("Clusters.Versions", { cluster });
  await print(options, result, () => renderCluster(result));
}
