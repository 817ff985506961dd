/** The names of the operator images, by Juju's rules. */
import { KeelsonError } from "../basics/errors.ts";

/** The default is under `localhost`, so that a pull could never fetch a stranger's image of the same name. */
export const defaultRepository = "localhost/keelson";

const loginFields = ["username", "password", "auth", "email", "identitytoken", "registrytoken"] as const;

export type Repository = Readonly<
  Partial<Record<"repository" | "serveraddress" | (typeof loginFields)[number], string>>
>;

export type ImageDetails = Omit<Repository, "serveraddress"> & { readonly "image-name": string };

const repositoryName = /^([A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?(:\d+)?)(\/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)*$/;

function asObject(setting: string): object | undefined {
  try {
    const value: unknown = JSON.parse(setting);
    return typeof value === "object" && value !== null && !Array.isArray(value) ? value : undefined;
  } catch {
    return;
  }
}

/** Text that is not a JSON object is taken as the repository's name. */
export function parseRepository(setting: string | Repository = ""): Repository {
  const given = typeof setting === "string" ? asObject(setting) : setting;
  if (!given) return setting ? { repository: String(setting) } : {};
  const fields = ["repository", "serveraddress", ...loginFields].flatMap((name): [string, string][] => {
    const value: unknown = Reflect.get(given, name);
    return typeof value === "string" && value ? [[name, value]] : [];
  });
  const details: Repository = Object.fromEntries(fields);
  if (!repositoryName.test(details.repository ?? ""))
    throw new KeelsonError("invalid", `repository ${JSON.stringify(details.repository ?? "")} not valid`);
  return details;
}

export const isPrivate = (repository: Repository): boolean =>
  loginFields.some((name) => name !== "email" && repository[name]);

export function operatorImage({ repository = defaultRepository }: Repository, version: string): string {
  return `${repository}/keelson-operator${version === "0.0.0" ? "" : `:${version}`}`;
}

export interface Base {
  readonly name?: string;
  readonly track?: string;
  readonly risk?: string;
}

const defaultBase: Base = { name: "ubuntu", track: "20.04", risk: "stable" };

export function baseImage({ repository = defaultRepository }: Repository, base = defaultBase): string {
  const { name, track = "", risk = "" } = base;
  if (!name) throw new KeelsonError("invalid", "empty base name not valid");
  if (!track || !risk) throw new KeelsonError("invalid", `channel "${track ? `${track}/` : risk}" not valid`);
  return `${repository}/charm-base:${name}-${track}${risk === "stable" ? "" : `-${risk}`}`;
}

export function imageDetails({ serveraddress: _, ...repository }: Repository, name: string): ImageDetails {
  return { "image-name": name, ...repository };
}
