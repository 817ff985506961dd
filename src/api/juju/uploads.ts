/** Juju's clients upload a charm, and then deploy it by the URL that they were given. */

import { KeelsonError } from "../../basics/errors.ts";
import type { StoredCharm } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { charmUrlOf } from "../../model/views/charm-info.ts";

const uploads = new WeakMap<State, readonly StoredCharm[]>();
const mostRemembered = 100;

export function rememberUpload(state: State, charm: StoredCharm): string {
  uploads.set(state, [charm, ...(uploads.get(state) ?? [])].slice(0, mostRemembered));
  return charmUrlOf(charm);
}

export function charmAt(state: State, url: string): StoredCharm {
  const charm = [...(uploads.get(state) ?? []), ...state.all("charm")].find((each) => charmUrlOf(each) === url);
  if (!charm)
    throw new KeelsonError(
      "not-found",
      `charm ${JSON.stringify(url)} not found. Upload a local one: Keelson does not use Charmhub`,
    );
  return charm;
}
