/** A small add-on with one of everything: a field, an image, a port, a duty on each node, and a health check. */
import { defineAddon } from "../../../src/addons/addon.ts";
import { active, defineCharm, option, waiting } from "../../../src/sdk/index.ts";

const version = "2.0.1";

export const greetingPath = "/etc/beacon/greeting";
/** The beacon is healthy once this file is on the control plane. */
export const litPath = "/run/beacon/lit";

/** The beacon can be turned on and off, but it cannot move to another port. */
const isMove = (from, to) => from !== undefined && to !== undefined;

const charm = defineCharm({
  name: "beacon",
  options: {},
  endpoints: {},
  reconcile: async ({ host }) =>
    host.read(litPath) === undefined ? waiting("the beacon to be lit", { retryIn: 1000 }) : active(),
});

export const beacon = defineAddon({
  field: {
    section: "addons",
    name: "beacon",
    schema: ({ section, integer, text, policies, hints }) =>
      section({
        port: integer(1024, 65_535).default(7070).register(policies, { access: "admin", fixed: isMove, secret: false }),
        greeting: text().default("ahoy").register(policies, { access: "write", fixed: false, secret: false }),
        key: text().optional().register(policies, { access: "admin", fixed: false, secret: true }),
      }).register(hints, { realigns: true }),
  },
  isEnabled: ({ value }) => value !== undefined,
  check: ({ value }) =>
    value.port === 6443
      ? [{ path: ["addons", "beacon", "port"], message: "is the API server's. Choose another." }]
      : [],

  programs: [
    {
      name: "beacon",
      version,
      release(wanted, architecture) {
        const url = `https://beacon.example/${wanted}/${architecture}`;
        return { url, checksums: `${url}.sha256` };
      },
    },
  ],
  images: [
    {
      name: "beacon",
      title: "Beacon",
      reference: (wanted) => `beacon.example/beacon:v${wanted}`,
      version: () => version,
    },
  ],

  hostRequirements: ({ value }) => ({
    ports: [{ number: value.port, protocol: "udp", openTo: "nodes" }],
    scratch: ["/etc/beacon"],
  }),

  applications: [{ charm, config: () => ({}) }],
  milestone: () => "beacon",

  duty: {
    key: "beacon",
    subject: "the beacon",
    options: { "beacon-greeting": option.string("What the beacon says. Without this, there is no beacon.") },
    config: ({ value }) => (value ? { "beacon-greeting": value.greeting } : {}),
    async onNode({ config, host }) {
      const content = config["beacon-greeting"];
      await (content ? host.file({ path: greetingPath, content }) : host.remove(greetingPath));
      return [];
    },
  },
});
