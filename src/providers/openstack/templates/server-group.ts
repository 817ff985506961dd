import { param, ref, string, type Template, template } from "./hot.ts";

export const serverGroupTemplate: Template = template({
  description: "A server group of a Keelson cluster. It goes with the last of its servers.",
  parameters: { nodes_affinity_policy: string },
  resources: {
    group: {
      type: "OS::Nova::ServerGroup",
      properties: { name: param("OS::stack_name"), policies: [param("nodes_affinity_policy")] },
    },
  },
  outputs: { id: ref("group") },
});
