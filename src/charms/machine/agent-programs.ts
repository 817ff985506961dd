import { allDone, type Host } from "../../sdk/index.ts";

/** An agent whose own programs are damaged runs on, and could never start again. Each machine's runtime checks them. */
export async function keepAgentPrograms(host: Host): Promise<void> {
  await allDone([host.artifact("node"), host.artifact("keelson-agent")]);
}
