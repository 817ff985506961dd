import { addressIn } from "../../src/basics/cidr.ts";
import type { Credentials } from "../../src/rpc/dial.ts";

/** From the range for benchmarks. Nothing is ever sent to one. */
export const addressOf = ({ tag }: Credentials): string =>
  addressIn("198.18.0.0/15", Number(tag.slice("machine-".length)) + 1);
