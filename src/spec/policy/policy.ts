/**
 * What a field of the cluster file declares beside its schema, as in
 * `flag().default(false).register(policies, { access: "write", fixed: false, secret: false })`.
 * zod registers the very schema that it is called on, so a schema that several fields share is never registered itself.
 */
import * as z from "zod";

/**
 * Who may make a change. `admin` is for what amounts to root on the cluster's machines, and `superuser` is for what
 * uses the controller's own files and keys.
 */
export type Access = "write" | "admin" | "superuser";

/** This is shown in the place of a secret. */
export const mask = "[redacted]";

/** How to treat a value of which only a part is secret, such as a URL with a login. */
export interface Secrecy {
  /** Returns what those who may only read see in place of the value. */
  hide(value: unknown): unknown;
  /** Returns the texts that a report must not contain. */
  secretsIn(value: unknown): string[];
  /** Tells whether `hide` made this value, so that applying it would overwrite the secret. */
  isMasked(value: unknown): boolean;
}

/** The policy of a scalar, of a list, or of each entry in a map of scalars. Any other value with one counts as a whole. */
export interface FieldPolicy {
  readonly access: Access;
  /** A fixed field cannot change on a running cluster. A function fixes only the changes for which it is true. */
  readonly fixed: boolean | ((from: unknown, to: unknown) => boolean);
  /**
   * A secret is hidden from those who may only read, and is kept out of events and reports. A reference may stand for it,
   * or for any part of it.
   */
  readonly secret: boolean | Secrecy;
  /** In a map of scalars, this returns what is different for one key. */
  readonly forKey?: (key: string) => Partial<FieldPolicy>;
}

/** The policy of a map of sections, such as `nodeGroups`. The fields of those sections have policies of their own. */
export interface EntryPolicy {
  /** Adding an entry needs this, and also whatever the fields that it sets need. */
  readonly add: Access;
  readonly remove: Access;
}

/** Every field must be in here. One that is not is treated as fixed, secret and a superuser's. */
export const policies = z.registry<FieldPolicy | EntryPolicy>();

/** What a field may depend on when it decides whether it belongs in an exported file. */
export interface Surroundings {
  readonly engine: string;
  readonly provider: { readonly type: string };
  /** The section that holds the field. */
  readonly section: object;
}

/** How plans and exports treat a field, where that is out of the ordinary. No hint bears on who may do or see what. */
export interface Hints {
  /**
   * The field holds a document, so a reference may stand for it, and gives a file's whole content.
   * In `yaml`, scalars keep their types.
   */
  readonly document?: "text" | "yaml";
  /** When this section or map comes or goes, a plan lists each of its parts. */
  readonly itemized?: boolean;
  /** A plan adds these words to a change of the field. */
  readonly consequence?: string;
  /** The order of this list means nothing, so another order is no change. */
  readonly unordered?: boolean;
  /**
   * With `name`, a plan names the change without its value. With `effects`, it lists only what follows from the change.
   * On a map of sections, this is about adding and removing entries.
   */
  readonly inPlan?: "name" | "effects";
  /** Returns what plans and events show in place of the value, which must hold no secret. */
  readonly summary?: (value: unknown) => unknown;
  /** A change leaves the machines that exist as they are. */
  readonly forNewMachines?: boolean;
  /** After a change, the provider must bring what it has already made into line. */
  readonly realigns?: boolean;
  /** `export` leaves the field out where this is true, because it is implied or means nothing there. */
  readonly omitted?: (surroundings: Surroundings) => boolean;
}

export const hints = z.registry<Hints>();

export const inSwarm = ({ engine }: Surroundings): boolean => engine === "swarm";
export const inExistingCluster = ({ provider }: Surroundings): boolean => provider.type === "existing";
