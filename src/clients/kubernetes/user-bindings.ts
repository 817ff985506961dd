/** The names of the role bindings that give users their access. The control plane makes them, and a restore takes them out. */

export const bindingNames = { read: "keelson:readers", write: "keelson:writers", admin: "keelson:admins" } as const;

/** The bindings of an identity provider's groups have names that start with this. */
export const oidcBindingPrefix = "keelson:oidc:";

/** Elsewhere a writer could run a privileged pod, and so be root. */
export const writersNamespace = "keelson-writers";

/** In etcd, the key of each such binding starts with one of these. */
export const userBindingKeys = [...Object.values(bindingNames), oidcBindingPrefix].flatMap((name) => [
  `/registry/clusterrolebindings/${name}`,
  `/registry/rolebindings/${writersNamespace}/${name}`,
]);
