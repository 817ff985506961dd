/** The cluster file's `charts` and `manifests`. Both are applied with every right in the cluster, so both are an admin's. */
import { parseDuration } from "../../basics/duration.ts";
import { clusterName } from "../../basics/names.ts";
import { quote } from "../../basics/suggest.ts";
import { deferred, flag, list, map, section, text } from "../fields.ts";
import { hints, policies } from "../policy/policy.ts";
import { type Document, yamlDocument } from "./documents.ts";

export const mostCharts = 50;
const mostPaths = 100;
const timeouts = { shortest: 5000, longest: 3_600_000 } as const;

export interface Chart {
  readonly chart: string;
  readonly repository?: string;
  readonly version?: string;
  readonly namespace: string;
  readonly values?: Document;
  readonly timeout?: string;
  readonly adopt?: boolean;
}

export const isUrl = (location: string): boolean => /^[a-z][a-z0-9+.-]*:\/\//i.test(location);

/** A local chart is a folder or an archive on the machine where the command runs. */
export const isLocal = ({ chart, repository }: Chart): boolean => repository === undefined && !isUrl(chart);

/** A key that begins with a digit could lose its place in the map, and charts are installed in order. */
function releaseNameProblem(name: string): string | undefined {
  if (name.length > 53 || !clusterName.test(name) || /^\d/.test(name))
    return `${quote(name)} is not a release's name. Use up to 53 lower-case letters, digits and hyphens, with a letter first.`;
}

function namespaceProblem(name: string): string | undefined {
  if (name.length > 63 || !clusterName.test(name))
    return `${quote(name)} is not a namespace's name. Use up to 63 lower-case letters, digits and hyphens.`;
}

/** It does not quote the URL, which may hold a password. */
function urlProblem(url: string): string | undefined {
  if (/^[^/]*\/\/[^/]*@/.test(url)) return "cannot hold a login. Give its host an entry in `registries`.";
  if (!/^(oci|https?):\/\/[^\s/?#][^\s?#]*$/.test(url) || !URL.canParse(url))
    return "is not a URL such as https://charts.example or oci://registry.example/charts.";
}

function pathProblem(path: string): string | undefined {
  if (path === "" || path.length > 1000 || /\p{Cc}/u.test(path)) return "is not a path.";
  if (isUrl(path)) return "is a URL. Download the file, and give its path.";
}

function timeoutProblem(value: string): string | undefined {
  const milliseconds = parseDuration(value) ?? 0;
  if (milliseconds < timeouts.shortest || milliseconds > timeouts.longest)
    return `${quote(value)} is not a time from 5s to 1h, such as 10m.`;
}

function versionProblem(version: string): string | undefined {
  if (!/^[\w^~<>=*][\w .+^~<>=*|,-]{0,99}$/.test(version)) return `${quote(version)} is not a version such as 1.2.3.`;
}

function chart() {
  const policy = { access: "admin", fixed: false, secret: false } as const;
  return section({
    chart: text((value) => (isUrl(value) ? urlProblem(value) : pathProblem(value)))
      .describe("A folder or archive from this file's directory, an oci:// reference, or a name in `repository`.")
      .register(policies, policy),
    repository: text(urlProblem).optional().describe("The URL of a chart repository.").register(policies, policy),
    version: text(versionProblem)
      .optional()
      .describe("The version of a remote chart, or a range. Default: the newest at each `up`.")
      .register(policies, policy),
    namespace: text(namespaceProblem)
      .default("default")
      .describe("The release's namespace. It is made if it is not there.")
      .register(policies, policy),
    // Keelson cannot tell which of a chart's values are secret, so it takes them all to be.
    values: yamlDocument()
      .optional()
      .describe("Values for the chart.")
      .register(policies, { ...policy, secret: true })
      .register(hints, { document: "yaml", inPlan: "name" }),
    timeout: text(timeoutProblem)
      .optional()
      .describe("How long Helm waits for the chart's workloads and hooks before it fails. Default: 5m.")
      .register(policies, policy),
    adopt: flag()
      .optional()
      .describe("Take over a release of this name that Keelson did not install.")
      .register(policies, policy),
  });
}

export const chartFields = {
  charts: deferred<Record<string, Chart>>(() =>
    map(text(releaseNameProblem), chart()).refine(
      (charts) => Object.keys(charts).length <= mostCharts,
      `may hold at most ${mostCharts} charts.`,
    ),
  )
    .optional()
    .describe("Helm charts by release name, which are installed in this order.")
    .register(policies, { add: "admin", remove: "admin" })
    .register(hints, { inPlan: "effects" }),
  manifests: deferred(() =>
    list(text(pathProblem)).refine(({ length }) => length <= mostPaths, `may list at most ${mostPaths} paths.`),
  )
    .optional()
    .describe("Files and folders of Kubernetes objects to keep applied, from this file's directory.")
    .register(policies, { access: "admin", fixed: false, secret: false }),
};
