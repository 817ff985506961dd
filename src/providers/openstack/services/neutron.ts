/** The calls that Keelson makes to Neutron. */
import * as z from "zod";
import { KeelsonError } from "../../../basics/errors.ts";
import type { Answer, Keystone } from "../keystone.ts";
import { isGone, Service, serviceKinds } from "./service.ts";

const ruleSchema = z.object({
  security_group_id: z.string(),
  ethertype: z.string(),
  protocol: z.string().nullish(),
  port_range_min: z.number().nullish(),
  port_range_max: z.number().nullish(),
  remote_ip_prefix: z.string().nullish(),
  remote_group_id: z.string().nullish(),
  remote_address_group_id: z.string().nullish(),
});
const heldRuleSchema = ruleSchema.extend({ id: z.string(), direction: z.string() });
const portSchema = z.object({ id: z.string(), security_groups: z.array(z.string()).default([]) });
const namedSchema = z.object({ id: z.string(), port_security_enabled: z.boolean().optional() });
const duplicateSchema = z.object({ NeutronError: z.object({ type: z.literal("SecurityGroupRuleExists") }) });

export type IngressRule = z.output<typeof ruleSchema>;

/** More ids than this would make a URL that some servers refuse. */
const idsInOneQuery = 50;

/** A quota that is used up gives the same status, so the body must tell. */
const isDuplicate = ({ body }: Answer): boolean => duplicateSchema.safeParse(body).success;

export class Neutron {
  private readonly service: Service;

  constructor(keystone: Keystone, signal: AbortSignal) {
    this.service = new Service(serviceKinds.neutron, keystone, signal);
  }

  async ingressRules(groups: readonly string[]): Promise<z.output<typeof heldRuleSchema>[]> {
    const rules = await this.list("security_group_rules", "security_group_id", groups, heldRuleSchema);
    return rules.filter((rule) => rule.direction === "ingress" && groups.includes(rule.security_group_id));
  }

  async addRule(rule: IngressRule): Promise<void> {
    const body = { security_group_rule: { ...rule, direction: "ingress" } };
    await this.service.call("POST", "/security-group-rules", { body, isHarmless: isDuplicate });
  }

  async deleteRule(id: string): Promise<void> {
    await this.service.call("DELETE", `/security-group-rules/${id}`, { isHarmless: isGone });
  }

  async securityGroupId(name: string): Promise<string> {
    const [found, another] = await this.find("security_groups", name);
    if (found && !another) return found.id;
    const message = `the cloud has ${found ? "several security groups" : "no security group"} named ${name}`;
    throw new KeelsonError("refused", message, "Give its name or id in the setting security_groups.");
  }

  async lacksPortSecurity(network: string): Promise<boolean> {
    return (await this.find("networks", network))[0]?.port_security_enabled === false;
  }

  portsOf(servers: readonly string[]): Promise<z.output<typeof portSchema>[]> {
    return this.list("ports", "device_id", servers, portSchema);
  }

  async setSecurityGroups(port: string, groups: readonly string[]): Promise<void> {
    await this.service.call("PUT", `/ports/${port}`, {
      body: { port: { security_groups: groups } },
      isHarmless: isGone,
    });
  }

  private async find(collection: string, nameOrId: string): Promise<z.output<typeof namedSchema>[]> {
    const named = await this.list(collection, "name", [nameOrId], namedSchema);
    return named.length > 0 ? named : this.list(collection, "id", [nameOrId], namedSchema);
  }

  /** Lists those whose `field` has any of these values. */
  private async list<T>(
    collection: string,
    field: string,
    values: readonly string[],
    item: z.ZodType<T>,
  ): Promise<T[]> {
    const schema = z.object({ [collection]: z.array(item) });
    const found: T[] = [];
    for (let start = 0; start < values.length; start += idsInOneQuery) {
      const filters = values.slice(start, start + idsInOneQuery).map((value): [string, string] => [field, value]);
      const page = await this.service.read(
        `/${collection.replaceAll("_", "-")}?${new URLSearchParams(filters)}`,
        schema,
      );
      found.push(...(page[collection] ?? []));
    }
    return found;
  }
}
