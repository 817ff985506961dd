import { randomBytes } from "node:crypto";
import { configDirectory, configFile } from "../../../clients/kubernetes/kubeconfig.ts";
import type { Worker } from "../../../interfaces/kube-control/provider.ts";
import { derivedToken, nodeGroup, nodeUser, type Tokens } from "../../../interfaces/kube-control/terms.ts";
import { type Context, type Data, type FileSpec, memoize, sha256 } from "../../../sdk/index.ts";
import { type Duty, dutyGroup, dutyUser, identitiesOf } from "../node/duty.ts";
import { type Ledger, tablesIn } from "./ledger.ts";

/** The group of the workers' client tokens. It is bound to `system:node-proxier` and no more. */
export const nodeClientGroup = "keelson:node-clients";

export interface TokenIdentity {
  readonly username: string;
  readonly groups: readonly string[];
}

export const newToken = (): string => randomBytes(32).toString("base64url");

function mint(serial: number, epoch: number): Tokens {
  return { kubelet: newToken(), proxy: newToken(), client: newToken(), serial, epoch };
}

/** The leader's part: makes, replaces and revokes tokens in the ledger. */
export function reviseGrants(ledger: Ledger, workers: readonly Worker[], epoch: number): void {
  const entitled = new Map(workers.filter((worker) => worker.requestIsAllowed).map((worker) => [worker.unit, worker]));
  for (const unit of ledger.grants.keys()) if (!entitled.has(unit)) ledger.setGrant(unit, undefined);
  for (const { unit, nodeName, serialInUse } of entitled.values()) {
    const grant = ledger.grants.get(unit);
    if (!grant || grant.current.epoch < epoch) {
      // The set to keep alive is the one that the worker runs with, however many rotations it has slept through.
      const retiring = grant?.retiring?.serial === serialInUse ? grant.retiring : grant?.current;
      ledger.setGrant(unit, { nodeName, current: mint(ledger.serial + 1, epoch), retiring });
    } else if (grant.retiring && serialInUse === grant.current.serial) {
      ledger.setGrant(unit, { nodeName, current: grant.current });
    }
  }
}

/** The API server remembers a refusal, so a worker gets its tokens only when every control plane would accept them. */
export function answerRequest(ledger: Ledger, worker: Worker): void {
  if (!worker.request) return;
  const tokens = ledger.grants.get(worker.unit)?.current;
  if (!worker.requestIsAllowed) worker.refuse();
  else if (tokens && ledger.hasSpread(tokens.serial)) worker.grant(tokens);
}

function identitiesBehind(tokens: Tokens, nodeName: string, duties: readonly Duty[]): [string, TokenIdentity][] {
  return [
    [tokens.kubelet, { username: nodeUser(nodeName), groups: [nodeGroup] }],
    [tokens.proxy, { username: "system:kube-proxy", groups: [] }],
    [tokens.client, { username: `keelson:client:${nodeName}`, groups: [nodeClientGroup] }],
    ...identitiesOf(duties).map((identity): [string, TokenIdentity] => [
      derivedToken(tokens, identity),
      { username: dutyUser(identity, nodeName), groups: [dutyGroup(identity)] },
    ]),
  ];
}

function hashesFile(ledger: Data, duties: readonly Duty[]): FileSpec {
  const { grants, clients } = tablesIn(ledger);
  const entries = [...grants.values()]
    .flatMap(({ nodeName, current, retiring }) =>
      (retiring ? [current, retiring] : [current]).flatMap((tokens) => identitiesBehind(tokens, nodeName, duties)),
    )
    .map(([token, identity]): [string, TokenIdentity] => [sha256(token), identity]);
  for (const { token, username, group } of clients.values())
    entries.push([sha256(token), { username, groups: [group] }]);
  return configFile("token-hashes.json", Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1))));
}

/** What the webhook reads: identities by the SHA-256 of their token. It is worked out once for each state of the ledger. */
export const tokenHashesFor = memoize((duties: readonly Duty[]) =>
  memoize((ledger: Data) => hashesFile(ledger, duties)),
);

const termsName = "token-terms.json";
export const tokenTermsPath = `${configDirectory}/${termsName}`;

/** The webhook reads this too, for the tokens in users' kubeconfigs. */
export function tokenTermsFile({ uuid, endedCredentials }: Context["cluster"]): FileSpec {
  return configFile(termsName, { cluster: uuid, ended: endedCredentials.ranges });
}
