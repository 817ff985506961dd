import { liveCredentials } from "../../model/access/credentials.ts";
import type { EngineKeys } from "../engine.ts";

/** The swarm replaces its own root, by cross-signing, in each new epoch. The phase `issue` begins one. */
export const swarmKeys: EngineKeys = {
  phases: ["trust", "issue", "drop"],
  changes: (draft) => [
    {
      action: "change",
      kind: "authorities",
      name: draft.cluster.name,
      detail: "the CA of Docker's API, the swarm's own root and the join tokens",
    },
    {
      action: "remove",
      kind: "credentials",
      name: "*",
      detail: `every certificate from docker-env (${liveCredentials(draft, draft.now).length} listed)`,
      confirm: "they stop working, and open connections to the API are closed",
    },
  ],
};
