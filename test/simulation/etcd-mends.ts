/** Each takes one of the etcd charm's defences out of a world, to show that the simulation notices. */

/** The etcd charm sees its machine through `alter`. */
const withHost = (alter) => (world) => {
  const charm = world.charms.get("etcd");
  const altered = (step) => (context) => step({ ...context, host: { ...context.host, ...alter(context.host) } });
  const changed = { ...charm, reconcile: altered(charm.reconcile), remove: altered(charm.remove) };
  world.charms = new Map([...world.charms, ["etcd", changed]]);
};

/** A sealed bootstrap file says to join, and names no other member. */
const seals = ({ content }) => /^ETCD_INITIAL_CLUSTER=[^,\n]*\nETCD_INITIAL_CLUSTER_STATE=existing$/m.test(content);

export const withoutEtcdMend = {
  /** The bootstrap file stays as it was at the first start, so systemd starts an empty etcd in place of a wiped one. */
  seal: withHost((host) => ({ file: async (file) => !seals(file) && host.file(file) })),

  /** With its bootstrap file lost as well, a wiped member falls back on etcd's own default, which is to found. */
  unitDefault: withHost((host) => ({
    service: (spec) => host.service({ ...spec, settings: { ...spec.settings, Environment: "" } }),
  })),

  /** The charm goes on seeing data that it has once seen, so a wiped member never joins afresh. */
  lookingForData: (world) => {
    const hadData = new Set();
    withHost((host) => ({
      list(directory) {
        if (!directory.endsWith("/wal")) return host.list(directory);
        if (host.list(directory).length > 0) hadData.add(host.nodeName);
        return hadData.has(host.nodeName) ? ["0.wal"] : [];
      },
    }))(world);
  },

  /** A crash is never put down to the data, so a damaged member crashes for good. */
  trial: withHost((host) => ({
    run: async (command, options) => (command.includes("--auto-tls") ? { code: 1 } : host.run(command, options)),
  })),
};
