/** Loads what the agent is made of and starts none of it, to show that this runtime and this bundle work here. */
import { builtInCharms } from "../engines/charms.ts";
import { generateKey } from "../pki/keys.ts";
import { dial } from "../rpc/dial.ts";
import { Agent } from "./agent.ts";
import { realSystem } from "./real-system.ts";
import { UserCharms } from "./user-charms/user-charms.ts";

/** The bundler would leave out whatever is not named here. */
export const parts = { Agent, builtInCharms, dial, realSystem, UserCharms };

generateKey();
