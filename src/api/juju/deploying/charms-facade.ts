/** Juju's `Charms` facade, with which a client finds a charm on Charmhub and has the controller fetch it. */

import type { StoreEntry } from "../../../artifacts/charmhub/entries.ts";
import type { ReleaseWish } from "../../../artifacts/charmhub/find-release.ts";
import { obtain, wishFor } from "../../../controller/edits/charmhub-supplies.ts";
import { demand, rootLevel } from "../../../model/access/access.ts";
import { charmInfo, storeUrlOf } from "../../../model/views/charm-info.ts";
import { bulk } from "../../../operators/facade.ts";
import type { GivenOrigin } from "../../../rpc/juju-methods.ts";
import { type Handlers, modelOf, type OfFacade, type UserCall } from "../../facades/handlers.ts";
import { parseBase, seriesOf } from "../bases.ts";
import { choiceOf, isLocalUrl, originResult, parseStoreUrl, revisionGiven } from "./origins.ts";
import { storeResourceResult } from "./resource-results.ts";
import { charmAt, rememberUpload, userCharmOf } from "./uploads.ts";

/** Only someone who could deploy a charm may have the controller ask for it. */
export function demandDeployer(call: UserCall): void {
  demand(call.levelOn(call.model), { level: rootLevel(modelOf(call).cluster.spec), what: "Fetching a charm" });
}

/** The client's architecture is only its default, unless the cluster has such machines. */
function wishOf(call: UserCall, choice: StoreEntry & { name: string }, { architecture }: GivenOrigin): ReleaseWish {
  demandDeployer(call);
  const state = modelOf(call);
  const wish = wishFor({ spec: state.cluster.spec, state }, choice.name, choice);
  const isPresent = state.all("machine").some((machine) => machine.architecture === architecture);
  return isPresent ? { ...wish, architectures: [architecture] } : wish;
}

export const jujuCharmHandlers: Handlers<OfFacade<"Charms">> = {
  "Charms.CharmInfo": ({ url }, call) => charmInfo(charmAt(modelOf(call), url)),

  async "Charms.ResolveCharms"({ resolve }, call) {
    const { results } = await bulk(resolve, async ({ reference, "charm-origin": given, "switch-charm": switches }) => {
      const choice = choiceOf(reference, given);
      // A refresh names the revision that it has, in the URL and beside the charm's id, and wants the channel's newest.
      const asked = given.id ? undefined : revisionGiven(given.revision);
      const revision = switches ? parseStoreUrl(reference).revision : asked;
      const wish = wishOf(call, { ...choice, revision }, given);
      const { origin, download } = await call.controller.deps.charmhub.find(wish, call.closed);
      return {
        url: storeUrlOf(origin),
        "charm-origin": originResult(origin, download["hash-sha-256"]),
        "supported-bases": [parseBase(origin.base)],
        "supported-series": seriesOf(origin.base),
      };
    });
    return { Results: results };
  },

  /** `juju refresh` asks this before it switches. Whether the new charm suits is known only once it has been fetched. */
  "Charms.CheckCharmPlacement": ({ placements }, call) =>
    bulk(placements, ({ application }) => {
      userCharmOf(modelOf(call), application);
      return {};
    }),

  async "Charms.AddCharm"({ url, "charm-origin": given }, call) {
    const wish = wishOf(call, choiceOf(url, given), given);
    const { charm } = await obtain(call.controller.deps, wish, () => false, call.closed);
    rememberUpload(modelOf(call), charm);
    return { "charm-origin": charm.origin && originResult(charm.origin, charm.blob.sha256) };
  },

  async "Charms.ListCharmResources"({ entities }, call) {
    const { results } = await bulk(entities, async ({ "charm-url": url, "charm-origin": given }) => {
      if (isLocalUrl(url)) return { listed: [] };
      const wish = wishOf(call, choiceOf(url, given), given);
      const { resources } = await call.controller.deps.charmhub.find(wish, call.closed);
      return { listed: resources.map(storeResourceResult) };
    });
    return { results: results.map((result) => ("listed" in result ? result.listed : [result])) };
  },
};
