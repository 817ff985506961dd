import { KeelsonError } from "../../../basics/errors.ts";
import { quote } from "../../../basics/suggest.ts";
import { bulk } from "../../../operators/facade.ts";
import { type Handlers, modelOf, type OfFacade } from "../../facades/handlers.ts";
import { applicationOfTag } from "../model-status.ts";
import { revisionGiven } from "./origins.ts";
import { announce } from "./pending-resources.ts";
import { resourceResults } from "./resource-results.ts";

export const jujuResourceHandlers: Handlers<OfFacade<"Resources">> = {
  "Resources.ListResources": ({ entities }, call) =>
    bulk(entities, async ({ tag }) => {
      const { name } = modelOf(call).require("application", applicationOfTag(tag));
      const charm = modelOf(call).get("charm", name);
      const resources = charm ? await resourceResults(call.controller.deps.charms.blobs, name, charm) : [];
      return { resources, "charm-store-resources": [], "unit-resources": [] };
    }),

  "Resources.AddPendingResources"({ tag, resources }, call) {
    const other = resources.find(({ type }) => type !== "file");
    if (other)
      throw new KeelsonError("refused", `the resource ${quote(other.name)} is not a file, and Keelson has no others`);
    const application = applicationOfTag(tag);
    return {
      "pending-ids": resources.map(({ name, origin, revision }) =>
        announce(modelOf(call), {
          application,
          name,
          isFromStore: origin === "store",
          revision: revisionGiven(revision),
        }),
      ),
    };
  },
};
