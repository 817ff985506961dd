import { active, defineCharm, defineInterface, option, terminated } from "keelson/sdk";

const path = "/etc/motd";

/** Any application may add a line to the message. */
const notices = defineInterface<{ notice: string }>("motd-notice");

export default defineCharm({
  name: "motd",
  options: { text: option.string("The message of the day.", "This machine is managed by Keelson.") },
  endpoints: { notices: notices.requirer },

  actions: {
    show: {
      description: "Print the message as it is on the machine.",
      params: { shout: option.boolean("In capitals.") },
      async run({ host }, { shout }) {
        const text = host.read(path) ?? "";
        return { text: shout ? text.toUpperCase() : text };
      },
    },
  },

  async reconcile({ config, endpoints, host }) {
    const added = endpoints.notices.relations.flatMap(({ units }) => units.flatMap(({ data }) => data.notice ?? []));
    await host.file({ path, content: [config.text, ...new Set(added), ""].join("\n") });
    return active();
  },

  async remove({ host }) {
    await host.remove(path);
    return terminated();
  },
});
