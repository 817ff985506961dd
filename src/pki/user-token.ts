/**
 * The token in a kubeconfig: its claims, and a signature by the cluster's authority. Kubernetes cannot revoke a
 * certificate, but it asks the token webhook about each of these.
 */
import { type KeyObject, sign, verify, X509Certificate } from "node:crypto";
import type { TokenClaims } from "../model/state/credential-list.ts";

/** What is signed begins with this, so a signature cannot pass for that of a certificate. */
const prefix = "keelson-user_";

export function signUserToken(privateKey: string, claims: TokenClaims): string {
  const body = prefix + Buffer.from(JSON.stringify(claims)).toString("base64url");
  return `${body}.${sign("sha256", Buffer.from(body), privateKey).toString("base64url")}`;
}

export function publicKeysIn(bundle: string): KeyObject[] {
  const certificates = bundle.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return certificates.map((pem) => new X509Certificate(pem).publicKey);
}

/** What a cluster goes by. */
export interface TokenTerms {
  readonly cluster: string;
  readonly ended: readonly (readonly [number, number])[];
}

/** Returns the token's claims if one of these keys signed it for this cluster, and it has not expired or been ended. */
export function acceptUserToken(
  token: string,
  keys: readonly KeyObject[],
  { cluster, ended }: TokenTerms,
  now: number,
): TokenClaims | undefined {
  const [body = "", signature = "", ...rest] = token.split(".");
  if (!body.startsWith(prefix) || rest.length > 0) return;
  if (!keys.some((key) => verify("sha256", Buffer.from(body), key, Buffer.from(signature, "base64url")))) return;
  const claims = JSON.parse(Buffer.from(body.slice(prefix.length), "base64url").toString()) as TokenClaims;
  const hasEnded = ended.some(([first, last]) => first <= claims.id && claims.id <= last);
  return claims.cluster === cluster && now < claims.expiresAt && !hasEnded ? claims : undefined;
}
