import { timingSafeEqual } from "node:crypto";
import { KeelsonError } from "../../basics/errors.ts";
import { owner } from "../../model/state/access-list.ts";
import type { Machine } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { isOccupiable, operatorOf } from "../../model/views/placement.ts";
import type { Keyring } from "../../store/keyring.ts";
import { sha256 } from "../../system/digest.ts";
import type { Dependencies } from "../dependencies.ts";
import { userActor } from "./actors.ts";
import type { Login } from "./sessions.ts";
import { holderOf } from "./tokens.ts";
import type { Users } from "./users.ts";

export type Caller =
  | ({ readonly kind: "user"; readonly actor: string } & Login)
  | { readonly kind: "agent"; readonly actor: string; readonly cluster: string; readonly machine: string };

export const ownerPasswordOf = (keyring: Keyring): string => keyring.derive("user", owner);

/** Passwords derive from the store's key, so none is stored, and a machine that is adopted after a crash has the right one. */
export class Logins {
  constructor(
    private readonly deps: Pick<Dependencies, "store" | "keyring">,
    private readonly users: Users,
  ) {}

  get ownerPassword(): string {
    return ownerPasswordOf(this.deps.keyring);
  }

  /**
   * A removed machine's password opens nothing, as its number is not given out again. A store that has lost its last
   * commits does give it out again, so the name counts too, or a forgotten worker could log in as a new control plane.
   */
  ofMachine(uuid: string, { number, name }: Machine): { tag: string; password: string } {
    const tag = `machine-${number}`;
    return { tag, password: this.deps.keyring.derive("machine", uuid, tag, name) };
  }

  /** The passwords that let this machine in. A machine that an earlier Keelson made has a password of its number alone. */
  passwordsOf(uuid: string, machine: Machine): string[] {
    const { tag, password } = this.ofMachine(uuid, machine);
    return [password, this.deps.keyring.derive("machine", uuid, tag)];
  }

  /**
   * `model` is the cluster's UUID from the URL. An unknown one gives the same error as a wrong password. `source` is the
   * address that the request came from.
   */
  async authenticate(tag: string, password: string, model: string | undefined, source: string): Promise<Caller> {
    const hashes = (hash: string | undefined): boolean =>
      !!hash && timingSafeEqual(Buffer.from(sha256(password)), Buffer.from(hash));
    const state = model === undefined ? undefined : this.deps.store.cluster(model);
    const [, name] = /^user-(.+?)(?:@local)?$/s.exec(tag) ?? [];
    if (name) {
      await this.users.ready;
      const isKnown =
        (name === owner && hashes(sha256(this.ownerPassword))) || (await this.users.verify(name, password, source));
      if (isKnown && (model === undefined || (state && this.users.levelOf(name, model))))
        return { kind: "user", actor: userActor(name), name, token: holderOf(password) && password };
    }
    const [placement, ...accepted] = state ? this.placementOf(state, tag) : [];
    if (model && state && placement && isOccupiable(state, placement) && accepted.some(hashes))
      return { kind: "agent", actor: placement, cluster: model, machine: placement };
    throw new KeelsonError("unauthorized", "invalid entity name or password");
  }

  private placementOf(state: State, tag: string): [placement?: string, ...hashes: (string | undefined)[]] {
    const [, application] = /^application-(.+)$/.exec(tag) ?? [];
    if (application) return [operatorOf(application), state.get("password", application)?.hash];
    const [machine] = state.lookUp("machine", "tag", ({ number }) => [`machine-${number}`], tag);
    return machine ? [machine.name, ...this.passwordsOf(state.cluster.uuid, machine).map(sha256)] : [];
  }
}
