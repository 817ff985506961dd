/** The calls that Keelson makes to Nova. */
import * as z from "zod";
import type { Keystone } from "../keystone.ts";
import { isGone, Service, serviceKinds } from "./service.ts";

const serverSchema = z.object({ server: z.object({ status: z.string() }) });

export class Nova {
  private readonly service: Service;

  constructor(keystone: Keystone, signal: AbortSignal) {
    this.service = new Service(serviceKinds.nova, keystone, signal);
  }

  /** This works while the server's host is down. */
  async deleteServer(id: string): Promise<void> {
    await this.service.call("DELETE", `/servers/${id}`, { isHarmless: isGone });
  }

  /** A cloud may keep a deleted server for a while, with its volumes still attached. Such a one is told to go now. */
  async finishDeletion(id: string): Promise<"gone" | "going"> {
    const answer = await this.service.call("GET", `/servers/${id}`, { isHarmless: isGone });
    const status = serverSchema.safeParse(answer.body).data?.server.status;
    if (isGone(answer) || status === "DELETED") return "gone";
    if (status === "SOFT_DELETED")
      await this.service.call("POST", `/servers/${id}/action`, { body: { forceDelete: null }, isHarmless: isGone });
    return "going";
  }
}
