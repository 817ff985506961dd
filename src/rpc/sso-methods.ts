/** The methods that set up single sign-on. Its logins go over HTTP, since they come before any connection's. */
import * as z from "zod";
import { type GrantLevel, grantLevels } from "../model/state/access-list.ts";
import { line, method, name } from "./method.ts";
import type { AccessChange } from "./user-methods.ts";

export interface SsoSummary {
  readonly issuer: string;
  readonly clientId: string;
  readonly hasClientSecret: boolean;
  readonly hasCa: boolean;
  readonly scopes?: readonly string[];
  readonly usernameClaim: string;
  readonly groupsClaim: string;
  readonly superusers: readonly string[];
  readonly grants: readonly { readonly group: string; readonly cluster: string; readonly access: GrantLevel }[];
  /** The provider's client must allow these. */
  readonly redirectUris: readonly string[];
  /** This says why logins could not be checked with the provider last time, if they could not. */
  readonly problem?: string;
}

/** All that `kubectl` needs to use a cluster's `kubernetes.oidc`. None of it is secret. */
export interface OidcAccess {
  readonly ca: string;
  readonly servers: readonly { readonly name: string; readonly url: string }[];
  readonly provider: { readonly issuer: string; readonly clientId: string; readonly ca?: string };
}

export const ssoMethods = {
  /** Replaces the provider's settings, and keeps the groups' grants. */
  "Sso.Set": method("superuser", {
    issuer: line,
    clientId: line,
    clientSecret: line.optional(),
    ca: z.string().optional(),
    scopes: z.array(name).max(50).optional(),
    usernameClaim: line.optional(),
    groupsClaim: line.optional(),
    superusers: z.array(line).max(100).default([]),
  }).returns<AccessChange>(),
  "Sso.Get": method("superuser", {}).returns<SsoSummary>(),
  /** Also removes the provider's users, and every group's access. */
  "Sso.Remove": method("superuser", {}).returns<AccessChange>(),
  /** With no level, it revokes. */
  "Sso.Grant": method("admin", {
    cluster: name,
    group: line,
    level: z.enum(grantLevels).optional(),
  }).returns<AccessChange>(),
  "Sso.ClusterAccess": method("read", { cluster: name }).returns<OidcAccess>(),
} as const;
