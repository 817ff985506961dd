/** Clients of a real cluster's ports that bring a certificate of their own, or none. */
import { KeyObject, webcrypto } from "node:crypto";
import { request } from "node:https";
import { text } from "node:stream/consumers";
import * as x509 from "@peculiar/x509";
import { expect } from "vitest";
import { eventually } from "./site.ts";

export async function authorityOf(cluster) {
  return (await cluster.get("configmap", "kube-root-ca.crt")).data["ca.crt"];
}

export function ask(url, options, body = undefined): Promise<{ status: number; body: string }> {
  return new Promise((resolve, reject) => {
    request(url, { agent: false, ...options }, async (response) =>
      resolve({ status: response.statusCode, body: await text(response) }),
    )
      .on("error", reject)
      .end(body);
  });
}

/** Makes a CertificateSigningRequest, approves it, and waits for its certificate. */
export async function signedIdentity(
  cluster,
  { name, subject, signerName = "kubernetes.io/kube-apiserver-client", expirationSeconds = undefined },
) {
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
  const signingRequest = await x509.Pkcs10CertificateRequestGenerator.create(
    { name: subject, keys, signingAlgorithm: algorithm },
    webcrypto,
  );
  const usages = ["digital signature", "client auth"];
  await cluster.apply({
    apiVersion: "certificates.k8s.io/v1",
    kind: "CertificateSigningRequest",
    metadata: { name },
    spec: { request: btoa(signingRequest.toString("pem")), signerName, usages, expirationSeconds },
  });
  await cluster.kubectl("certificate", "approve", name);
  const issued = async () => (await cluster.get("csr", name)).status.certificate;
  await eventually(async () => expect(await issued()).toBeDefined());
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" });
  const tls = { cert: atob(await issued()), key, ca: await authorityOf(cluster) };
  return {
    cert: tls.cert,
    key,
    get: (url) => ask(url, tls),
    async whoAmI(address) {
      const url = `https://${address}:6443/apis/authentication.k8s.io/v1/selfsubjectreviews`;
      const options = { ...tls, method: "POST", headers: { "content-type": "application/json" } };
      const { status, body } = await ask(url, options, "{}");
      return status === 201 ? JSON.parse(body).status.userInfo : status;
    },
  };
}
