export const shape = { flavor: "small", image: "debian" };

export function specOf(name, provider = {}, more = {}) {
  return {
    name,
    provider: { type: "openstack", cloud: "test", externalNetwork: "public", ...provider },
    nodeGroups: { control: { role: "control-plane", ...shape }, workers: { role: "worker", ...shape } },
    ...more,
  };
}
