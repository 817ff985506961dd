import { engineOf } from "../engines/index.ts";
import { denied, ownUnit } from "../model/commit.ts";
import { parseEndpoint } from "../model/endpoints.ts";
import { KeelsonError } from "../model/errors.ts";
import { byName } from "../model/names.ts";
import type { State } from "../model/state.ts";
import type { ResultOf } from "../rpc/methods.ts";
import type { Dependencies } from "./dependencies.ts";

const userLifetime = 365 * 86_400_000;

type Deps = Pick<Dependencies, "store" | "pki" | "clock" | "certificateLifetime">;

/** Takes only the public key from the request. All else comes from the profile and the record of that machine. */
export async function signForUnit(
  { store, pki, clock, certificateLifetime }: Deps,
  state: State,
  machine: string,
  request: { unit: string; profile: string; publicKey: string },
): Promise<{ certificate: string; ca: string }> {
  const unit = ownUnit(state, machine, request.unit);
  const node = state.get("machine", machine)?.node;
  const profile = new Map(Object.entries(state.require("application", unit.application).certificates)).get(
    request.profile,
  );
  if (!profile || !node || unit.life === "dead") throw denied();
  const fill = (text: string): string =>
    text.replace("{node}", () => node.name).replace("{address}", () => node.address);
  const identity = { ...profile, commonName: fill(profile.commonName), names: (profile.names ?? []).map(fill) };
  const authority = state.require("authority", profile.authority);
  const notAfter = clock.now() + certificateLifetime;
  const certificate = await pki.sign(authority, request.publicKey, identity, clock.now(), notAfter);
  await store.transact(state.cluster.uuid, machine, (draft) => {
    if (!draft.get("unit", unit.name)) return;
    const renewAt = notAfter - Math.floor(certificateLifetime / 3);
    draft.update("cluster", "", { renewAt: Math.min(renewAt, draft.cluster.renewAt ?? renewAt) });
    draft.put("expiry", unit.name, {
      profiles: { ...draft.get("expiry", unit.name)?.profiles, [request.profile]: notAfter },
    });
  });
  return { certificate, ca: authority.certificate };
}

/** The servers come healthy first. */
export async function signForUser(
  { pki, clock }: Deps,
  state: State,
  user: string,
  publicKey: string,
  isHealthy: (unit: string) => boolean,
): Promise<ResultOf<"Clusters.Credentials">> {
  const { name, spec } = state.cluster;
  const access = engineOf(spec).clientAccess(spec, user);
  const urlOf = ({ host, port = access.port }: { host: string; port?: number }): string =>
    `${access.scheme}://${host}:${port}`;
  const endpoint = parseEndpoint(spec.network.apiEndpoint ?? "");
  const direct = state
    .unitsOf(access.application)
    .filter(({ life }) => life === "alive")
    .sort((a, b) => Number(isHealthy(b.name)) - Number(isHealthy(a.name)) || byName(a.name, b.name))
    .flatMap(({ machine }) => {
      const node = state.get("machine", machine)?.node;
      return node ? [{ name: `${name}-${machine}`, url: urlOf({ host: node.address }) }] : [];
    });
  const [first] = direct;
  if (!first) throw new KeelsonError("failed", `${name} has no control plane yet`, `See \`keelson why ${name}\`.`);
  const authority = state.require("authority", access.authority);
  return {
    uuid: state.cluster.uuid,
    engine: spec.engine,
    ca: authority.certificate,
    certificate: await pki.sign(authority, publicKey, access.identity, clock.now(), clock.now() + userLifetime),
    servers: endpoint || direct.length === 1 ? [{ name, url: endpoint ? urlOf(endpoint) : first.url }] : direct,
  };
}
