import type { Data } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import type { Components } from "../../releases/components.ts";
import { encodeVersions } from "../../releases/containerd-facts.ts";
import { partMoved } from "../../releases/steps.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import type { Versioning } from "../engine.ts";
import { reviseAddonVersions, withAddonVersions } from "./addon-versions.ts";
import { lacksRuntime } from "./runtime.ts";
import {
  componentsForJoining,
  componentsForNew,
  componentsForRestore,
  reviseRecord,
  warningForNew,
} from "./versions.ts";

/** Tells whether every unit of the application has published all of these values. */
function allPublish(state: State, application: string, values: Data): boolean {
  const isIn = (data: Data): boolean => Object.entries(values).every(([key, value]) => data[key] === value);
  return state.unitsOf(application).every(({ name }) => state.bagsOf(name).some(({ data }) => isIn(data)));
}

/** A status is not enough, since an agent that has yet to update itself passes over the options that it does not know. */
function hasTaken(state: State, from: Components, to: Components): boolean {
  switch (partMoved(from, to)) {
    case "runtime":
      return allPublish(state, "containerd", { versions: encodeVersions(to) });
    case "etcd":
      return allPublish(state, "etcd", { version: to.etcd });
    case "kubernetes":
      return allPublish(state, controlGroupOf(state.cluster.spec), {
        "api-version": to.kubernetes,
        "manager-version": to.kubernetes,
      });
    default:
      return true;
  }
}

export const kubernetesVersioning: Versioning = {
  forNew: componentsForNew,
  forRestore: componentsForRestore,
  withAddons: withAddonVersions,
  warningForNew,
  revise: (state, record, wanted, choice) =>
    reviseAddonVersions(wanted, reviseRecord(state, record, wanted.version, choice), choice),
  lacksRuntime,
  forJoining: componentsForJoining,
  hasSnapshot: (state, label) => allPublish(state, "etcd", { snapshot: label }),
  hasTaken,
};
