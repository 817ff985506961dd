/** The calls that Keelson makes to Cinder. */
import * as z from "zod";
import type { Keystone } from "../keystone.ts";
import { Service, serviceKinds } from "./service.ts";

const zonesSchema = z.object({ availabilityZoneInfo: z.array(z.object({ zoneName: z.string() })) });

export class Cinder {
  private readonly service: Service;

  constructor(keystone: Keystone, signal: AbortSignal) {
    this.service = new Service(serviceKinds.cinder, keystone, signal);
  }

  async zones(): Promise<string[]> {
    const { availabilityZoneInfo } = await this.service.read("/os-availability-zone", zonesSchema);
    return availabilityZoneInfo.map(({ zoneName }) => zoneName);
  }
}
