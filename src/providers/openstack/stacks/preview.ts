/** A stack that is only ever previewed: the cluster's own, with one machine of each group nested in it. It does no I/O. */
import { itemsOf } from "../../../spec/cloud-settings.ts";
import { providerOf } from "../../../spec/provider.ts";
import type { ClusterRef } from "../../provider.ts";
import { shapeOf } from "../../traits.ts";
import { type Blueprint, type CloudFacts, clusterBlueprint, machineBlueprint } from "../blueprint.ts";
import type { Parameter, Resource } from "../templates/hot.ts";
import { filesFor } from "../templates/nested.ts";

/** Heat checks no value in a nested template, so each name becomes a parameter that it must look up. */
function lookUpsOf({ spec }: ClusterRef): Record<string, Parameter> {
  const { externalNetwork, fixedNetwork, fixedSubnet, keypair, settings } = providerOf(spec, "openstack");
  const names = [
    ["externalNetwork", "neutron.network", externalNetwork],
    ["fixedNetwork", "neutron.network", fixedNetwork],
    ["fixedSubnet", "neutron.subnet", fixedSubnet],
    ["keypair", "nova.keypair", keypair],
    ...itemsOf(settings.security_groups).map((name, at) => [`security_groups.${at}`, "neutron.security_group", name]),
    ...Object.entries(spec.nodeGroups).flatMap(([name, group]) => {
      const { flavor, image, volumeType, bootVolumeType } = shapeOf(spec, group) ?? {};
      return [
        [`${name}.flavor`, "nova.flavor", flavor],
        [`${name}.image`, "glance.image", image],
        [`${name}.docker_volume_type`, "cinder.vtype", volumeType],
        [`${name}.boot_volume_type`, "cinder.vtype", bootVolumeType],
      ];
    }),
  ];
  const parameters = names
    .filter(([, , value]) => value)
    .map(([name, kind, value]) => [
      name,
      { type: "string", default: value, constraints: [{ custom_constraint: kind }] },
    ]);
  return Object.fromEntries(parameters);
}

export function previewOf(cluster: ClusterRef, cloud: CloudFacts): Blueprint {
  const own = clusterBlueprint(cluster, cloud);
  const shared = { network: "network", subnet: "subnet", security_group: "nodes", master_security_group: "masters" };
  const site = { shared: { ...shared, balancer: [], pool: "pool" }, volumeZone: "", lacksPortSecurity: false };
  // A machine with no volume has none in its template, so one environment serves them all.
  const environment = own.environment_files.map((file) => (file === "no_volume.yaml" ? "with_volume.yaml" : file));
  const files = { ...filesFor(environment), ...own.files };
  const resources: Record<string, Resource> = { ...own.template.resources };
  for (const [group, its] of Object.entries(cluster.spec.nodeGroups)) {
    const shape = shapeOf(cluster.spec, its);
    if (!shape) continue;
    const name = `${group}-0`;
    const { template, parameters } = machineBlueprint(cluster, cloud, { name, group, shape }, site);
    files[`${name}.yaml`] = JSON.stringify(template);
    resources[name] = { type: `${name}.yaml`, properties: parameters };
  }
  const template = { ...own.template, parameters: { ...own.template.parameters, ...lookUpsOf(cluster) }, resources };
  return { ...own, template, files, environment_files: environment };
}
