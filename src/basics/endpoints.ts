/** Where things are, as users write it. */
import { parseAddress } from "./cidr.ts";
import { isDnsName } from "./names.ts";

const isPort = (port: string | undefined): boolean => port === undefined || (Number(port) > 0 && Number(port) < 65_536);

/** Splits `host[:port]`. */
export function parseEndpoint(value: string): { host: string; port?: number } | undefined {
  const [, host = "", port] = /^([^:]+)(?::(\d{1,5}))?$/.exec(value) ?? [];
  const valid = /^[\d.]+$/.test(host) ? parseAddress(host) !== undefined : isDnsName(host);
  return valid && isPort(port) ? { host, port: port === undefined ? undefined : Number(port) } : undefined;
}

export interface SshDestination {
  readonly user?: string;
  /** A name, an address, or an alias from the SSH configuration. */
  readonly host: string;
  readonly port?: number;
}

/** Neither part can pass for an option, or mean anything to the shell that runs a `ProxyCommand`. */
export const sshUser = /^\w[\w.@-]{0,254}$/;

/** Splits `[user@]host[:port]`. */
export function parseDestination(value: string): SshDestination | undefined {
  const [, user, host, port] = /^(?:(.+)@)?(\w[\w.-]{0,252})(?::(\d{1,5}))?$/.exec(value) ?? [];
  if (!host || !isPort(port) || (user !== undefined && !sshUser.test(user))) return;
  return { user, host, port: port === undefined ? undefined : Number(port) };
}

/** What makes two entries the same machine. The user is no part of it, so changing the login replaces nothing. */
export function hostKey(value: string): string {
  const { host, port = 22 } = parseDestination(value) ?? { host: value };
  return `${host.toLowerCase()}${port === 22 ? "" : `:${port}`}`;
}

/** Masks the passwords in a text's URLs, so that it can go into a plan, an event or a message. */
export const withoutPasswords = (text: string): string => text.replace(/(:\/\/[^\s/:@]*:)[^\s/]*@/g, "$1***@");
