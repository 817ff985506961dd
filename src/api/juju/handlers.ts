/** The handlers of all the facades that Juju's clients call. */
import type { jujuMethods } from "../../rpc/juju-methods.ts";
import type { Handlers } from "../facades/handlers.ts";
import { jujuActionHandlers } from "./actions/action-facade.ts";
import { jujuApplicationHandlers } from "./application-facade.ts";
import { jujuCharmHandlers } from "./deploying/charms-facade.ts";
import { jujuResourceHandlers } from "./deploying/resources-facade.ts";
import { jujuModelHandlers } from "./model-facades.ts";
import { jujuSecretHandlers } from "./secrets-facade.ts";

export const jujuHandlers: Handlers<keyof typeof jujuMethods> = {
  ...jujuModelHandlers,
  ...jujuApplicationHandlers,
  ...jujuActionHandlers,
  ...jujuCharmHandlers,
  ...jujuResourceHandlers,
  ...jujuSecretHandlers,
};
