import { Artifacts, settingsFromEnvironment } from "../../../artifacts/artifacts.ts";
import { plural } from "../../../basics/names.ts";
import { kindOf } from "../../../engines/index.ts";
import { createProviders } from "../../../providers/index.ts";
import { cloudLoginFor } from "../../../providers/openstack/clouds-file.ts";
import { isFatal } from "../../../providers/preflight.ts";
import { providerNamed } from "../../../providers/provider.ts";
import { providerTraits } from "../../../providers/traits.ts";
import type { Components, Source } from "../../../releases/components.ts";
import { findRelease, newestMinorFrom } from "../../../releases/minors.ts";
import type { Spec } from "../../../spec/spec.ts";
import { homeAt } from "../../../system/home.ts";
import { shellWord } from "../../../system/processes/shell.ts";
import { readSpec } from "../../input/cluster-file.ts";
import { bundleDirectory } from "../../installation.ts";
import { type Formatted, print } from "../../output/output.ts";

const marks = { ok: ["green", "✔"], warning: ["yellow", "!"], error: ["red", "✘"], invalid: ["red", "✘"] } as const;

function componentsFor(spec: Spec, source: Source): Components | undefined {
  return kindOf(spec).versioning && findRelease(spec.version ?? newestMinorFrom(source))?.[source];
}

export async function doctor(file: string | undefined, options: Formatted): Promise<number> {
  const spec = file === undefined ? undefined : await readSpec(file);
  const settings = settingsFromEnvironment(bundleDirectory);
  const artifacts = new Artifacts(settings);
  const { source, reason, hint } = await artifacts.source({ afresh: true });
  const origin = source === "upstream" ? "their projects' own downloads" : "conda-forge and Debian, which are older";
  const providerName = spec?.provider.type ?? "local";
  const provider = providerNamed(createProviders(homeAt(), settings.cache), providerName);
  const proposal = spec && { spec, cloud: cloudLoginFor(spec), components: componentsFor(spec, source) };
  const checks = [
    ...(await provider.check(proposal, { thorough: true })),
    ...artifacts.blobs.damaged().map((path) => ({
      check: "cache",
      result: "error" as const,
      message: `${path} is damaged`,
      hint: `Run \`keelson fetch ${file ? shellWord(file) : "FILE"}\`, which fetches it again if the cluster needs it.`,
    })),
    {
      check: "downloads",
      result: "ok",
      message: `programs that ${settings.cache} lacks will come from ${origin}, because ${reason}`,
      hint,
    } as const,
  ];
  const allWell = providerTraits(providerName).fitVerdict;
  const problems = checks.filter(isFatal);
  await print(options, { ok: problems.length === 0, checks }, (paint) =>
    [
      ...checks.map(
        ({ result, message, hint }) =>
          `${paint(marks[result][0], marks[result][1])} ${message}${hint ? `. ${hint}` : ""}`,
      ),
      problems.length === 0 ? allWell : `${plural(problems.length, "problem")} to mend.`,
    ].join("\n"),
  );
  return problems.length === 0 ? 0 : problems.some(({ result }) => result === "invalid") ? 2 : 1;
}
