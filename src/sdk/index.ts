/** What a charm imports. */
export type { Image, Layer } from "../artifacts/image-builder.ts";
export { addressIn, isHostIn, lastHostOf, nodeSubnetPrefix, parseCidr, prefixOf, subnetsOf } from "../basics/cidr.ts";
export { formatDuration, parseDuration } from "../basics/duration.ts";
export {
  labelKeyProblem,
  labelValueProblem,
  parseLabelItems,
  parseTaint,
  splitItems,
  type Taint,
} from "../basics/label-syntax.ts";
export { applyPatch } from "../basics/merge-patch.ts";
export { byName, fullImageName, isDnsName, plural } from "../basics/names.ts";
export { compareVersions, lowestVersion } from "../basics/versions.ts";
export { assess, type Holding, type QuorumMember, type Survey } from "../model/safety.ts";
export { credentialPrefix } from "../model/state/credential-list.ts";
export type { Config, Data } from "../model/state/entities.ts";
export { allDone, Limit } from "../system/concurrency.ts";
export { sha256 } from "../system/digest.ts";
export { memoize } from "../system/memoize.ts";
export { shellLine, shellWord } from "../system/processes/shell.ts";
export { type Charm, type Context, defineCharm, type Endpoint, type EndpointDefinition, type Log } from "./charm.ts";
export type {
  Certificate,
  CommandResult,
  FileSpec,
  Host,
  HttpRequest,
  HttpResponse,
  NetworkParts,
  ServiceSpec,
} from "./host.ts";
export { floatingLabel, runtimeData, timedOut } from "./host.ts";
export { type ConfigOf, option } from "./options.ts";
export type { Member, Relation } from "./relation.ts";
export { active, attempt, blocked, maintenance, NotReady, type Status, terminated, waiting } from "./status.ts";
