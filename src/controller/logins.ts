import { timingSafeEqual } from "node:crypto";
import type { Machine } from "../model/entities.ts";
import { KeelsonError } from "../model/errors.ts";
import { sha256 } from "../system/digest.ts";
import type { Dependencies } from "./dependencies.ts";

export type Caller =
  | { readonly kind: "user"; readonly actor: string; readonly name: string }
  | { readonly kind: "agent"; readonly actor: string; readonly cluster: string; readonly machine: string };

export const owner = "admin";

/** Passwords derive from the store's key, so none is stored, and a machine that is adopted after a crash has the right one. */
export class Logins {
  constructor(private readonly deps: Pick<Dependencies, "store" | "keyring">) {}

  get ownerPassword(): string {
    return this.deps.keyring.derive("user", owner);
  }

  /** Machine numbers are never reused, so a removed machine's password opens nothing. */
  ofMachine(uuid: string, { number }: Machine): { tag: string; password: string } {
    const tag = `machine-${number}`;
    return { tag, password: this.deps.keyring.derive("machine", uuid, tag) };
  }

  /** `model` is the cluster's UUID from the URL. An unknown one gives the same error as a wrong password. */
  authenticate(tag: string, password: string, model: string | undefined): Caller {
    const matches = (expected: string): boolean =>
      timingSafeEqual(Buffer.from(sha256(password)), Buffer.from(sha256(expected)));
    const state = model === undefined ? undefined : this.deps.store.cluster(model);
    if (tag === `user-${owner}` && (state || model === undefined) && matches(this.ownerPassword))
      return { kind: "user", actor: tag, name: owner };
    const [machine] = state?.lookUp("machine", "tag", ({ number }) => [`machine-${number}`], tag) ?? [];
    if (
      model &&
      machine &&
      machine.life !== "dead" &&
      state?.cluster.life === "alive" &&
      matches(this.ofMachine(model, machine).password)
    ) {
      return { kind: "agent", actor: machine.name, cluster: model, machine: machine.name };
    }
    throw new KeelsonError("unauthorized", "invalid entity name or password");
  }
}
