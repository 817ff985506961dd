/** Juju's clients upload a charm, and then deploy it by the URL that they were given. */
import { charmUrlOf } from "../../model/charm-info.ts";
import type { StoredCharm } from "../../model/entities.ts";
import { KeelsonError } from "../../model/errors.ts";
import type { State } from "../../model/state.ts";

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
