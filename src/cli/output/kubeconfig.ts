import { type Formatted, print } from "./output.ts";

interface Kubeconfig {
  readonly ca: string;
  /** Each gets a context, and the first one's is the current context. */
  readonly servers: readonly { readonly name: string; readonly url: string }[];
  readonly user: { readonly name: string; readonly user: object };
  readonly namespace?: string;
  /** This keeps the contexts apart from those of another kubeconfig for the same servers. */
  readonly suffix?: string;
}

export function printKubeconfig(
  { ca, servers, user, namespace, suffix = "" }: Kubeconfig,
  { format }: Formatted,
): Promise<void> {
  const authority = Buffer.from(ca).toString("base64");
  const contexts = servers.map(({ name }) => ({
    name: `${name}${suffix}`,
    context: { cluster: name, user: user.name, namespace },
  }));
  const file = {
    apiVersion: "v1",
    kind: "Config",
    clusters: servers.map(({ name, url }) => ({
      name,
      cluster: { server: url, "certificate-authority-data": authority },
    })),
    users: [user],
    contexts,
    "current-context": contexts[0]?.name,
  };
  return print({ format: format === "text" ? "yaml" : format }, file, () => "");
}
