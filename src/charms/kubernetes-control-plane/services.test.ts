import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { runApiServer } from "./services.ts";

test.each([true, false])(
  "a service that fails to start fails the pass, and not the agent (early: %s)",
  async (early) => {
    const unhandled = vi.fn();
    process.on("unhandledRejection", unhandled);
    onTestFinished(() => process.off("unhandledRejection", unhandled));
    const host = {
      address: "192.0.2.1",
      artifact: async (id) => `/opt/${id}`,
      certificate: (profile) => nextTurn({ path: profile, caPath: "ca", identity: "identity", ca: "ca" }),
      service: () => Promise.reject(new Error("lost the connection")),
    };
    const inputs = { version: "1.34.3", keys: { serviceAccount: "a", encryption: "b" }, extraArgs: "" };
    await expect(runApiServer(host, inputs, early)).rejects.toThrow("lost the connection");
    expect(unhandled).not.toHaveBeenCalled();
  },
);
