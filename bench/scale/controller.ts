/** The real controller, with a provider whose machines are in the benchmark's process. */
import { pino } from "pino";
import { settingsFromEnvironment } from "../../src/artifacts/artifacts.ts";
import { runDaemon } from "../../src/daemon/daemon.ts";
import type { Provider } from "../../src/providers/provider.ts";
import { homeAt } from "../../src/system/home.ts";
import { addressOf } from "./addresses.ts";
import { beginProfile } from "./profile.ts";

const nothing = async (): Promise<void> => undefined;

const provider: Provider = {
  fetch: nothing,
  destroy: nothing,
  tearDown: nothing,
  check: async () => [],
  prepare: async () => "127.0.0.1",
  architectureOf: async () => "amd64",
  power: async () => "running",
  spawn: () => Promise.reject(new Error("these machines run no commands")),
  async start(_, { name }, { credentials }) {
    process.send?.({ name, credentials });
    return { hostname: name, address: addressOf(credentials) };
  },
};

export async function runController(): Promise<void> {
  const stopping = new AbortController();
  for (const event of ["SIGTERM", "disconnect"]) process.once(event, () => stopping.abort());
  const endProfile = await beginProfile(`${process.argv[3]}-controller`);
  process.once("message", () => endProfile().then(() => process.send?.({})));
  await runDaemon({
    home: homeAt(),
    logger: pino({ level: "warn" }),
    onDemand: false,
    signal: stopping.signal,
    certificateLifetime: 86_400_000,
    artifacts: settingsFromEnvironment("dist"),
    dashboard: "dist/dashboard",
    providers: { local: provider, ssh: provider, openstack: provider, existing: provider },
    onReady: () => process.send?.({}),
  });
  process.exit();
}
