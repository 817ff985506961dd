import { fieldAt, policyOf } from "../../spec/policy/field-tree.ts";
import { mask } from "../../spec/policy/secrets.ts";
import type { Config } from "../state/entities.ts";
import type { State } from "../state/state.ts";
import { type Level, reaches } from "./access.ts";

/** Returns an application's options as someone with this level may see them. A charm's own default is no secret. */
export function configFor(state: State, application: string, level: Level | undefined): Config {
  const { config } = state.require("application", application);
  if (reaches(level, "write")) return config;
  const isUsers = state.isUserApplication(application);
  const path = isUsers ? ["applications", application, "options"] : ["nodeGroups", application, "config"];
  // An application that is being removed has left the spec, which then no longer says what was set.
  const given = state.cluster.spec.applications?.[application]?.options ?? config;
  const isSet = (option: string): boolean => (isUsers ? Object.hasOwn(given, option) : config[option] !== "");
  const isHidden = (option: string): boolean => isSet(option) && policyOf(fieldAt([...path, option])).secret !== false;
  return Object.fromEntries(Object.entries(config).map(([option, value]) => [option, isHidden(option) ? mask : value]));
}
