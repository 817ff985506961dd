import type { Surroundings, UnitView } from "../model/views/view.ts";
import type { Certificate, Host, User } from "../sdk/host.ts";
import { maintenance, NotReady } from "../sdk/status.ts";
import { sha256 } from "../system/digest.ts";
import { Kernel } from "./kernel.ts";
import { Packages } from "./packages/packages.ts";
import { machinePaths } from "./paths.ts";
import { Programs } from "./programs.ts";
import { proxyEnvironment, withProxy } from "./proxy.ts";
import { ReusableRuns } from "./services/reusable-runs.ts";
import { differs, Services } from "./services/services.ts";
import type { Supervision } from "./services/supervision.ts";
import type { System } from "./system.ts";
import { ensureUser } from "./users.ts";
import type { Watches } from "./watches.ts";

/** What all the units on a machine share. */
export class Machine {
  readonly services: Services;
  readonly packages: Packages;
  readonly programs: Programs;
  readonly kernel: Kernel;
  readonly runs: ReusableRuns;

  constructor(readonly system: System) {
    this.services = new Services(system, (command, since) => this.programs.suspect(command, since));
    this.programs = new Programs(system);
    this.kernel = new Kernel(system);
    this.runs = new ReusableRuns(system);
    this.packages = new Packages(system);
  }
}

export interface HostInputs extends Supervision {
  readonly machine: Machine;
  readonly surroundings: Surroundings;
  readonly unit: UnitView;
  readonly watches: Watches;
  /** Collects the names of the services that the charm asks for. */
  readonly services: Set<string>;
  sign(profile: string, publicKey: string): Promise<{ certificate: string; ca: string }>;
}

/** The key and its certificate share one file, so that no crash can leave a pair that does not match. */
async function ensureCertificate(
  { machine: { system }, unit, sign, event }: HostInputs,
  profile: string,
  owner: User | undefined,
): Promise<Certificate> {
  const stamp = unit.certificates[profile];
  if (stamp === undefined) throw new Error(`${unit.application} has no certificate profile "${profile}"`);
  const base = `${machinePaths.certificates}/${unit.application}/${profile}`;
  const path = `${base}.pem`;
  const caPath = `${base}.ca.pem`;
  // The first line says what the certificate was issued for, and the second that neither file has been altered.
  const heading = `# ${sha256(stamp)}\n`;
  const sealed = (body: string, ca: string): string => `${heading}# ${sha256(body + ca)}\n${body}`;
  const held = system.read(path) ?? "";
  const heldCa = system.read(caPath) ?? "";
  if (held === sealed(held.replace(/^(#.*\n){2}/, ""), heldCa)) {
    if (owner && system.ownerOf(path) !== owner.id) await system.write(path, held, 0o600, owner.id);
    return { path, caPath, identity: held, ca: heldCa };
  }

  const key = system.generateKey();
  const { certificate, ca } = await sign(profile, key.publicKey);
  const identity = sealed(certificate + key.privateKey, ca);
  if (heldCa !== ca) await system.write(caPath, ca, 0o644);
  await system.write(path, identity, 0o600, owner?.id);
  if (held)
    event(held.startsWith(heading) ? `put back ${path}, which had been changed` : `renewed the ${profile} certificate`);
  return { path, caPath, identity, ca };
}

export const imageArtifact = (digest: string): string => `image@${digest}`;

export function createHost(inputs: HostInputs): Host {
  const { machine, surroundings } = inputs;
  const { system } = machine;
  const certificates = new Map<string, Promise<Certificate>>();
  // These are listed while the view is fresh. Later in a long pass, another unit may have installed for a newer one.
  const unlisted = machine.programs.unlisted(surroundings);
  const host: Host = {
    nodeName: surroundings.nodeName,
    address: surroundings.address,
    volume: surroundings.volume,
    now: () => system.clock.now(),
    read: (path) => system.read(path),
    list: (directory) => system.list(directory),
    remove: (path) => system.remove(path),
    run: (command, options) => machine.runs.run(inputs, command, options),
    request: (request) => system.request(request),
    lookup: (name, server) => system.lookup(name, server),
    watch: (request) => inputs.watches.ask(request),
    permit: (purpose) => inputs.permit(purpose, false),
    package: (...names) =>
      machine.packages.ensure(names, {
        environment: proxyEnvironment(surroundings.proxy),
        onStart: (missing) => inputs.progress(maintenance(`installing ${missing.join(", ")}`)),
        event: inputs.event,
      }),

    locate(name) {
      const path = machine.packages.locate(name);
      if (!path) throw new Error(`${name} is not installed where Keelson looks for it`);
      return path;
    },

    removeService: (name) => machine.services.remove(name),
    restart: (name) => machine.services.restart(name),
    user: (user) => ensureUser(host, user, inputs),
    need: (needs) => machine.kernel.need(needs, inputs),
    keep: (fixture) => machine.kernel.keep(fixture, inputs),

    async file(file) {
      if (!differs(system, file)) return false;
      await system.write(file.path, file.content, file.mode ?? 0o644);
      return true;
    },

    async service(spec) {
      inputs.services.add(spec.name);
      await machine.services.ensure(await withProxy(host, spec, surroundings.proxy), inputs);
    },

    async artifact(id, options) {
      const image = Object.values(surroundings.images).find(({ blob }) => imageArtifact(blob.sha256) === id);
      const blob = image?.blob ?? surroundings.artifacts[id];
      if (!blob) throw new NotReady(maintenance(`the controller is fetching ${id.replace("@", " ")}`));
      await machine.programs.prune(unlisted.splice(0));
      return machine.programs.ensure(id, blob, inputs, options?.isPublic);
    },

    certificate(profile, options) {
      const certificate = certificates.get(profile) ?? ensureCertificate(inputs, profile, options?.owner);
      certificates.set(profile, certificate);
      return certificate;
    },
  };
  return host;
}
