/** What tests read from the cloud, in words that do not depend on ids. */
import { expect } from "vitest";
import { eventually } from "../support/site.ts";

/** Each stack's name, less the cluster's id. */
export async function stackNames(cloud) {
  return (await cloud.stacks()).map(({ stack_name }) => stack_name.replace(/-[0-9a-f]{8}\b/, "")).sort();
}

/** The changes to resources of this type since the last call. */
export function takeChanges({ resources }, type = "Nova::Server") {
  return resources.history
    .splice(0)
    .filter((change) => change.split(" ")[1] === `OS::${type}`)
    .map((change) => change.replace(` OS::${type}`, ""))
    .sort();
}

export function serverGroupSizes({ resources }) {
  const isIn = (group) => (server) => server.properties.scheduler_hints?.group === group.id;
  return resources
    .ofType("Nova::ServerGroup")
    .map((group) => resources.ofType("Nova::Server").filter(isIn(group)).length)
    .sort((a, b) => a - b);
}

/** What all security groups let in, as `22/tcp from 0.0.0.0/0` or `2377/tcp from a group`. */
export function ingressRules({ resources }) {
  return resources
    .ofType("Neutron::SecurityGroup")
    .flatMap(({ id }) => resources.ingressRulesOf(id))
    .map((rule) => `${rule.port_range_min ?? "any"}/${rule.protocol} from ${rule.remote_ip_prefix ?? "a group"}`)
    .sort();
}

export const serverNamed = ({ resources }, name) => resources.all.get(resources.servers[name]);

export async function expectNothingLeft(cloud) {
  expect([await cloud.stacks(), [...cloud.resources.all.values()].map(({ type }) => type)]).toEqual([[], []]);
}

/** Holds up the first change that matches, until the returned function is called. */
export async function holdAt({ resources }, pattern, start) {
  let release;
  resources.before = (change) =>
    !release && pattern.test(change)
      ? new Promise((resolve) => {
          release = resolve;
        })
      : undefined;
  await start();
  await eventually(() => expect(release).toBeDefined());
  return release;
}

/** Says what a test that failed has left the cluster and the cloud with. */
export async function describeFailure(cloud, site, name) {
  for (const command of [["why"], ["events", "--lines=60"]]) console.error((await site.try(...command, name)).stdout);
  console.error(cloud.resources.refused.slice(-10));
}
