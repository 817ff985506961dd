/** These small values are parts of several kinds of entity. */

export type Life = "alive" | "dying" | "dead";
export type Data = Readonly<Record<string, string>>;
export type OptionValue = string | number | boolean;
export type Config = Readonly<Record<string, OptionValue>>;

export const architectures = ["amd64", "arm64"] as const;
export type Architecture = (typeof architectures)[number];

export interface Blob {
  readonly sha256: string;
  readonly size: number;
}

/** A fault says why the controller cannot get on with something. */
export interface Fault {
  readonly message: string;
  readonly since: number;
  /** Trying again will not help; the next `up` clears it. */
  readonly permanent: boolean;
}
