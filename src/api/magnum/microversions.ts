/** A client asks for a microversion in a header. They are all 1.x, so only the minor is kept. */
import type { IncomingMessage } from "node:http";
import { HttpError } from "./call.ts";

export const microversions = { oldest: 1, newest: 14 } as const;

/** The service has three names. */
const header = /(?:^|,)\s*container-infra(?:structure(?:-management)?)?\s+([^\s,]+)/i;

function askedBy({ headers }: IncomingMessage): string {
  return header.exec(String(headers["openstack-api-version"] ?? ""))?.[1] ?? "1.1";
}

/** Returns nothing if the request asks for one that is not served. */
export function microversionOf(request: IncomingMessage): number | undefined {
  const asked = askedBy(request);
  const minor = asked.toLowerCase() === "latest" ? microversions.newest : Number(/^1\.(\d+)$/.exec(asked)?.[1]);
  return minor >= microversions.oldest && minor <= microversions.newest ? minor : undefined;
}

export function requireMicroversion(request: IncomingMessage): number {
  const minor = microversionOf(request);
  if (minor !== undefined) return minor;
  const { oldest, newest } = microversions;
  throw new HttpError(
    406,
    `Version ${askedBy(request)} is not supported. The versions are 1.${oldest} to 1.${newest}.`,
  );
}
