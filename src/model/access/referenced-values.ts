/** Keeps the values of `{env: NAME}` and `{file: PATH}`, and users' secrets, out of what machines and charms say, which every reader sees. */

import { referencedTexts } from "../../spec/policy/secrets.ts";
import { userSecretsIn, userSecretTexts } from "../secrets/texts.ts";
import type { State } from "../state/state.ts";
import type { Commit } from "../views/view.ts";
import { formerReferencedTexts } from "./change-events.ts";
import { masker, namesIn } from "./redact.ts";

type Mask = (text: string) => string;

const unchanged: Mask = (text) => text;

/** A spec, a secret or a memo is replaced whenever it changes, and is never edited, so a mask can be kept for as long as they are. */
const masks = new WeakMap<object, { readonly mask: Mask; readonly sources: readonly object[] }>();

/** The mask also hides values that references have lately ceased to have, since a journal or a service may still have those. */
export function referenceMask(state: State): Mask {
  const { spec } = state.cluster;
  const known = masks.get(spec);
  const sources = [...userSecretsIn(state), ...state.all("memo")];
  if (known?.sources.length === sources.length && sources.every((each, index) => each === known.sources[index]))
    return known.mask;
  const texts = [...referencedTexts(spec), ...userSecretTexts(state), ...formerReferencedTexts(state)];
  const names = texts.length > 0 ? namesIn(state) : undefined;
  const mask = names ? masker(texts.filter((text) => !names.has(text))) : unchanged;
  masks.set(spec, { mask, sources });
  return mask;
}

/** Returns a commit with all masked that becomes a status or an event, since those are stored in the clear. */
export function withoutReferencedValues(state: State, commit: Commit): Commit {
  const mask = referenceMask(state);
  if (mask === unchanged) return commit;
  const { status, applicationStatus, warnings, events, action, installations } = commit;
  return {
    ...commit,
    status: status && {
      ...status,
      message: mask(status.message),
      hint: status.hint && mask(status.hint),
      detail: status.detail?.map(mask),
    },
    applicationStatus: applicationStatus && { ...applicationStatus, message: mask(applicationStatus.message) },
    warnings: warnings?.map(mask),
    installations: installations?.map((each) => ({
      ...each,
      message: mask(each.message),
      addresses: each.addresses.map(mask),
    })),
    events: events?.map(mask),
    action: action?.log ? { ...action, log: action.log.map(mask) } : action,
  };
}
