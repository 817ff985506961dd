/** The third provider's turn is in test/openstack. */
import { describe } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { hostTraces } from "../support/host-traces.ts";
import { Lan } from "../support/hosts.ts";
import { providerContract } from "../support/provider-contract.ts";

const grounds = {
  local: async (site) => ({
    spec: specOf("contract", { workers: 1 }),
    traces: (uuid) => hostTraces(site, [uuid]),
    close: async () => undefined,
  }),

  async ssh() {
    const lan = await new Lan().open();
    const hosts = [await lan.add("a"), await lan.add("b")];
    const nodeGroups = { control: { role: "control-plane", hosts: ["a"] }, workers: { role: "worker", hosts: ["b"] } };
    return {
      spec: { name: "contract", provider: { type: "ssh", configFile: lan.configFile }, nodeGroups },
      traces: () => Promise.all(hosts.map((host) => host.state())),
      close: () => lan.close(),
    };
  },
};

describe.each(Object.entries(grounds))("%s", providerContract);
