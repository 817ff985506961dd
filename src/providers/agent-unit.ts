import { agentService, machinePaths } from "../host/paths.ts";
import { renderUnit } from "../host/services/unit-file.ts";

/**
 * The agent does little work, so a small young generation costs it nothing and saves much memory. Most other flags of V8's
 * make Node.js compile its own modules from source, so the agent sets those once it has loaded.
 */
const runtimeFlags = ["--max-semi-space-size=1", "--v8-pool-size=1"];

export const agentUnit: string = renderUnit({
  name: agentService,
  description: "Keelson agent",
  command: [machinePaths.agentRuntime, ...runtimeFlags, machinePaths.agentBundle],
});
