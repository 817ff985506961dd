import { messageOf } from "../basics/errors.ts";
import { labelKeyProblem } from "../basics/label-syntax.ts";
import { quote } from "../basics/suggest.ts";
import { choice, deferred, either, map, section, text } from "./fields.ts";
import { isPrivate, parseRepository, type Repository } from "./operator-images.ts";
import { hints, policies, type Secrecy } from "./policy/policy.ts";

/** The kinds of storage that a pool or `storage` may name, and whether each has filesystems. */
export const storageProviders: ReadonlyMap<string, boolean> = new Map([
  ["kubernetes", true],
  ["rootfs", true],
  ["tmpfs", true],
  ["loop", false],
]);

/** The storage class that Keelson's own clusters have. */
export const localStorageClass = "local";

function repositoryProblem(setting: string): string | undefined {
  try {
    const { repository = "" } = parseRepository(setting);
    return /[\s{]/.test(repository) ? "is neither a repository's name nor a whole JSON object." : undefined;
  } catch (error) {
    return `${messageOf(error)}.`;
  }
}

const repositoryIn = (setting: unknown): Repository => parseRepository(setting as string | Repository | undefined);

const registryLogin: Secrecy = {
  hide: (setting) => repositoryIn(setting).repository,
  secretsIn(setting) {
    const { repository: _, serveraddress: __, ...login } = repositoryIn(setting);
    return Object.values(login);
  },
  // What a reader sees is a valid setting for a public repository.
  isMasked: () => false,
};

function summaryOfRepository(setting: unknown): string | undefined {
  const repository = repositoryIn(setting);
  return isPrivate(repository) ? `${repository.repository}, with a login` : repository.repository;
}

export const operatorsSchema = deferred(() => {
  const optional = text().optional();
  const privateRepository = section({
    repository: text((repository) => repositoryProblem(JSON.stringify({ repository }))),
    serveraddress: optional,
    username: optional,
    password: optional,
    auth: optional,
    email: optional,
    identitytoken: optional,
    registrytoken: optional,
  });

  const pool = section({
    provider: choice([...storageProviders.keys()])
      .default("kubernetes")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    attributes: map(text(), text())
      .default({})
      .describe("Such as storage-class.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
  });

  const tagKey = text((key) =>
    key.startsWith("juju-")
      ? `${quote(key)} is reserved, as all tags are that start with juju-.`
      : labelKeyProblem(key),
  );

  return section({
    imageRepository: either(text(repositoryProblem), privateRepository, (input) => typeof input !== "string")
      .optional()
      .describe("Where the operator images are pulled from, with its login if it is private. Default: no registry.")
      .register(policies, { access: "admin", fixed: false, secret: registryLogin })
      .register(hints, { summary: summaryOfRepository }),
    storage: text()
      .optional()
      .describe("A pool or a storage class, for operators that keep data. Default: local, on Keelson's own clusters.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    storagePools: map(text(), pool)
      .optional()
      .describe("Kinds of storage, by name.")
      .register(policies, { add: "admin", remove: "admin" }),
    resourceTags: map(tagKey, text())
      .optional()
      .describe("Annotations for the operators' objects.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
  });
});
