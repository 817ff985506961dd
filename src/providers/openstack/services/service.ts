import type * as z from "zod";
import { KeelsonError } from "../../../basics/errors.ts";
import { type Answer, type Call, CloudRefusal, type Keystone } from "../keystone.ts";

export interface ServiceKind {
  readonly name: string;
  /** Its types in the catalog, the newest first. */
  readonly types: readonly string[];
  /** What each path starts with, unless the catalog's URL ends with that. */
  readonly prefix?: string;
}

export const serviceKinds = {
  nova: { name: "Nova", types: ["compute"] },
  neutron: { name: "Neutron", types: ["network"], prefix: "/v2.0" },
  cinder: { name: "Cinder", types: ["block-storage", "volumev3"] },
  octavia: { name: "Octavia", types: ["load-balancer"], prefix: "/v2" },
} satisfies Record<string, ServiceKind>;

/** One of the cloud's services other than Heat. Every call that Keelson makes to one may be sent twice. */
export class Service {
  constructor(
    private readonly kind: ServiceKind,
    private readonly keystone: Keystone,
    private readonly signal: AbortSignal,
  ) {}

  async read<T>(path: string, schema: z.ZodType<T>): Promise<T> {
    const { data } = schema.safeParse((await this.call("GET", path)).body);
    if (data) return data;
    throw new KeelsonError("unavailable", `${this.kind.name}'s answer to GET ${path.split("?")[0]} makes no sense`);
  }

  /** Throws if the service refuses, unless that `isHarmless`. */
  async call(
    method: Call["method"],
    path: string,
    { body, isHarmless }: { body?: object; isHarmless?: (answer: Answer) => boolean } = {},
  ): Promise<Answer> {
    const { name } = this.kind;
    const url = (await this.root()) + path;
    const answer = await this.keystone.call(name, { method, url, body, repeatable: true }, this.signal);
    if (answer.status < 300 || isHarmless?.(answer)) return answer;
    throw new CloudRefusal(name, answer);
  }

  private async root(): Promise<string> {
    const { name, types, prefix = "" } = this.kind;
    for (const type of types) {
      const url = (await this.keystone.endpoint(type, this.signal))?.url;
      if (url) return url.endsWith(prefix) ? url : url + prefix;
    }
    const message = `the cloud's catalog has no ${this.keystone.login.interface} endpoint for ${name}`;
    throw new KeelsonError("refused", message, "Check the region and the interface.");
  }
}

export const isGone = ({ status }: Answer): boolean => status === 404;
