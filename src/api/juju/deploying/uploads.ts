/** Juju's clients upload a charm, or have it fetched, and then name it by the URL that they were given. */

import { KeelsonError } from "../../../basics/errors.ts";
import type { StoredCharm } from "../../../model/state/entities.ts";
import type { State } from "../../../model/state/state.ts";
import { charmUrlOf } from "../../../model/views/charm-info.ts";

const uploads = new WeakMap<State, readonly StoredCharm[]>();
const mostRemembered = 100;

export function rememberUpload(state: State, charm: StoredCharm): string {
  uploads.set(state, [charm, ...(uploads.get(state) ?? [])].slice(0, mostRemembered));
  return charmUrlOf(charm);
}

/** Clients put an architecture or a series into a URL as they see fit. */
const bare = (url: string): string => url.replace(/:.*\//, ":");

export function charmAt(state: State, url: string): StoredCharm {
  const known = [...(uploads.get(state) ?? []), ...state.all("charm")];
  const charm = known.find((each) => bare(charmUrlOf(each)) === bare(url.slice(0, 500)));
  if (!charm) throw new KeelsonError("not-found", `charm ${JSON.stringify(url.slice(0, 500))} not found`);
  return charm;
}

export function userCharmOf(state: State, application: string): StoredCharm {
  const charm = state.get("charm", state.require("application", application).name);
  if (!charm)
    throw new KeelsonError("refused", `${application} is part of the cluster itself`, "Change the cluster file.");
  return charm;
}
