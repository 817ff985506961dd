/** The methods for the credentials with which users reach a cluster's own API. */
import * as z from "zod";
import type { Credential } from "../model/state/credential-list.ts";
import { line, method, name } from "./method.ts";
import type { AccessChange } from "./user-methods.ts";

export interface CredentialSummary extends Pick<Credential, "id" | "user" | "kind"> {
  readonly label: string | null;
  readonly issuedAt: string;
  readonly expiresAt: string;
  readonly revocable: boolean;
}

export interface IssuedCredential {
  readonly credential: CredentialSummary;
  /** This is the token, or the certificate as PEM. */
  readonly proof: string;
  /** The user was at the limit, so this one has left the list. */
  readonly displaced?: CredentialSummary;
}

export const credentialRequest = {
  command: z.enum(["kubeconfig", "docker-env"]),
  /** `docker-env` has a key signed. */
  publicKey: line.optional(),
  label: z
    .string()
    .regex(/^\P{C}{1,64}$/u, "must be 1 to 64 printable characters")
    .optional(),
  /** This is in milliseconds. */
  lifetime: z.int().min(1).optional(),
};

export interface Revocation extends AccessChange {
  readonly revoked: readonly CredentialSummary[];
}

export const credentialMethods = {
  /** Admins get everyone's, and other users their own. The same goes for what they may revoke. */
  "Credentials.List": method("read", { cluster: name }).returns<{ credentials: CredentialSummary[] }>(),
  "Credentials.Revoke": method("read", {
    cluster: name,
    ids: z.array(z.int().min(1)).min(1).max(1000),
  }).returns<Revocation>(),
} as const;
