import { agentService, machinePaths } from "../host/paths.ts";
import { renderUnit } from "../host/services/unit-file.ts";

/** The agent does little work, so a small young generation costs it nothing and saves much memory. */
const runtimeFlags = ["--max-semi-space-size=1", "--no-opt", "--v8-pool-size=1"];

export const agentUnit: string = renderUnit({
  name: agentService,
  description: "Keelson agent",
  command: [machinePaths.agentRuntime, ...runtimeFlags, machinePaths.agentBundle],
});
