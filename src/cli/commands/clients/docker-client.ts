/** Whether the user's own `docker` will talk to a swarm's daemon. */
import { compareVersions } from "../../../basics/versions.ts";
import { request } from "../../../host/http.ts";
import { findProgram } from "../../../system/files.ts";
import { run } from "../../../system/processes/run.ts";

/** Docker 29.0 raised the oldest API that its client speaks to this, and 29.3 lowered it again. */
const oldestApi = "1.44";
const patience = 2000;

/** Returns the version of the `docker` on the PATH, if it is one of those that refuse an older daemon. */
export async function strictClientVersion(): Promise<string | undefined> {
  const program = findProgram("docker");
  const result = program && (await run([program, "--version"], { timeout: patience }).catch(() => undefined));
  return result ? /^Docker version (29\.[012]\.\d+)/.exec(result.stdout)?.[1] : undefined;
}

/** Returns nothing if the daemon is new enough, or does not answer. */
export async function mismatchWarning(
  client: string,
  url: string,
  { ca, certificate, privateKey }: { ca: string; certificate: string; privateKey: string },
): Promise<string | undefined> {
  const tls = { ca, identity: `${privateKey}\n${certificate}` };
  const { headers } = await request({ url: `${url}/_ping`, tls, timeout: patience }, false);
  const api = headers?.["api-version"] ?? "";
  if (!/^\d+\.\d+$/.test(api) || compareVersions(api, oldestApi) >= 0) return;
  return `your docker ${client} needs API ${oldestApi}, and this swarm has ${api}. Use docker 29.3 or later, or \`export DOCKER_API_VERSION=${api}\`.`;
}
