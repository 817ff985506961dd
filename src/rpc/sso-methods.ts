/** The methods that name an identity service to trust. Its users log in over HTTP, before they have any connection. */
import * as z from "zod";
import { type GrantLevel, grantLevels } from "../model/state/access-list.ts";
import { serviceLoginSchema } from "../spec/cloud-login.ts";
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

export interface KeystoneSummary {
  readonly authUrl: string;
  /** The id of the controller's own user there. */
  readonly user: string;
  readonly adminProject: string | null;
  /** Each cluster that a tenant has made, under Keelson's name and under the one that its project knows. */
  readonly clusters: readonly { readonly name: string; readonly project: string; readonly knownAs: string }[];
  /** This says why trusts that are no longer needed could not be deleted, if they could not. */
  readonly problem?: string;
}

/** These let a Keystone's users into Magnum's API. */
export const keystoneMethods = {
  "Keystone.Set": method("superuser", {
    login: serviceLoginSchema,
    adminProject: z.string().max(64).optional(),
  }).returns(),
  "Keystone.Get": method("superuser", {}).returns<KeystoneSummary>(),
  "Keystone.Remove": method("superuser", {}).returns<Pick<KeystoneSummary, "problem">>(),
} as const;
