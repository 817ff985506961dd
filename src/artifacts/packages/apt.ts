/** The host's apt, with lists and keys of its own. It needs no root, and changes nothing of the host's. */
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Architecture } from "../../model/state/entities.ts";
import { run } from "../../system/processes/run.ts";

export interface DebianArchive {
  readonly suite: string;
  readonly url: string;
  readonly securityUrl: string;
  readonly keyring: Buffer;
}

export interface AptSettings {
  readonly aptGet: string;
  readonly archive: DebianArchive;
}

/**
 * The host's own configuration is read first, for its proxy. This then takes out its hooks, and whatever would let an
 * unsigned package through. apt's sandbox user could not enter the private directory.
 */
const configuration = `#clear APT::Update;
#clear APT::Default-Release;
#clear APT::Architectures;
APT::Update::Error-Mode "any";
APT::Get::AllowUnauthenticated "false";
APT::Sandbox::User "root";
Acquire::AllowInsecureRepositories "false";
Acquire::AllowDowngradeToInsecureRepositories "false";
Acquire::AllowWeakRepositories "false";
Acquire::Languages "none";
`;

export type Apt = (words: readonly string[], limits: { signal?: AbortSignal; timeout: number }) => Promise<unknown>;

async function aptIn(directory: string, { aptGet, archive }: AptSettings, architecture?: Architecture): Promise<Apt> {
  const at = (name: string): string => join(directory, name);
  for (const name of ["lists/partial", "keys", "empty"]) await mkdir(at(name), { recursive: true });
  const entry = architecture ? `deb [arch=${architecture} target=Packages]` : "deb [target=Translations]";
  const { url, securityUrl, suite } = archive;
  await writeFile(
    at("sources.list"),
    `${entry} ${url} ${suite} main\n${entry} ${securityUrl} ${suite}-security main\n`,
  );
  await writeFile(at("keys/debian.gpg"), archive.keyring);
  await writeFile(at("apt.conf"), configuration);
  await writeFile(at("status"), "");
  const options = {
    "Dir::State": directory,
    "Dir::State::Lists": at("lists"),
    "Dir::State::status": at("status"),
    "Dir::Cache": directory,
    "Dir::Cache::pkgcache": at("packages.bin"),
    "Dir::Cache::srcpkgcache": "",
    "Dir::Etc::SourceList": at("sources.list"),
    "Dir::Etc::SourceParts": at("empty"),
    "Dir::Etc::Preferences": at("preferences"),
    "Dir::Etc::PreferencesParts": at("empty"),
    "Dir::Etc::Trusted": at("trusted.gpg"),
    "Dir::Etc::TrustedParts": at("keys"),
    ...(architecture && { "APT::Architecture": architecture }),
  };
  const flags = [
    "-qq",
    "-c",
    at("apt.conf"),
    ...Object.entries(options).flatMap(([name, value]) => ["-o", `${name}=${value}`]),
  ];
  return (words, limits) => run([aptGet, ...words, ...flags], { cwd: directory, env: { LC_ALL: "C" }, ...limits });
}

/**
 * Lends apt a directory, where it also puts the packages that it downloads. That is not in the cache, as apt cannot bear
 * every character in a path. Without an architecture it reads only the archive's signed table of contents.
 */
export async function withApt(
  settings: AptSettings,
  architecture: Architecture | undefined,
  task: (apt: Apt, directory: string) => Promise<unknown>,
): Promise<void> {
  const directory = await mkdtemp(join(tmpdir(), "keelson-apt-"));
  try {
    await task(await aptIn(directory, settings, architecture), directory);
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
