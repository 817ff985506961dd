import { isDeepStrictEqual } from "node:util";
import { fieldAt, policyOf } from "../../spec/policy/field-tree.ts";
import { mask } from "../../spec/policy/policy.ts";
import type { Config } from "../state/entities.ts";
import type { State } from "../state/state.ts";
import { type Level, reaches } from "./access.ts";

/**
 * Returns an application's options as someone with this level may see them. A charm's own default is no secret, and a
 * value that came from a reference is shown to nobody.
 */
export function configFor(state: State, application: string, level: Level | undefined): Config {
  const { config, life } = state.require("application", application);
  const { applications, origins = [] } = state.cluster.spec;
  const isUsers = state.isUserApplication(application);
  const path = isUsers ? ["applications", application, "options"] : ["nodeGroups", application, "config"];
  // An application that is being removed has left the spec, which then no longer says what was set, or how.
  const given = applications?.[application]?.options ?? config;
  const isSet = (option: string): boolean => (isUsers ? Object.hasOwn(given, option) : config[option] !== "");
  const isSecret = (option: string): boolean => isSet(option) && policyOf(fieldAt([...path, option])).secret !== false;
  const isReferenced = (option: string): boolean =>
    origins.some((origin) => isDeepStrictEqual(origin.path, [...path, option]));
  const seesSecrets = reaches(level, "write") && life === "alive";
  // These carry whole sections of the cluster file, any part of which may have come from a reference.
  const carriesSection = (option: string): boolean => !isUsers && option.endsWith("-settings");
  const isHidden = (option: string): boolean =>
    carriesSection(option) || (seesSecrets ? isReferenced(option) : isSecret(option));
  return Object.fromEntries(Object.entries(config).map(([option, value]) => [option, isHidden(option) ? mask : value]));
}
