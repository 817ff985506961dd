/** Juju's rule: every hyphen-separated part holds a letter, so that `<name>-<n>` is never ambiguous. */
export const applicationName = /^[a-z][a-z0-9]*(-[0-9]*[a-z][a-z0-9]*)*$/;
export const clusterName = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/;
export const maxNameLength = 50;

/** DNS names in the controller's own certificate. No application may take one. */
export const controllerNames = ["localhost", "keelson-controller", "juju-apiserver"] as const;

export function isDnsName(name: string): boolean {
  return name.length <= 253 && name.split(".").every((label) => label.length <= 63 && clusterName.test(label));
}

function padded(name: string): string {
  let start = name.length;
  while (name.charCodeAt(start - 1) >= 48 && name.charCodeAt(start - 1) <= 57) start--;
  return start === name.length ? name : name.slice(0, start) + name.slice(start).padStart(10, "0");
}

/** Orders `workers/2` before `workers/10`. */
export function byName(a: string, b: string): number {
  const x = padded(a);
  const y = padded(b);
  return x < y ? -1 : x > y ? 1 : 0;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Spells an image's name as a runtime does: `nginx` is `docker.io/library/nginx:latest`. */
export function fullImageName(name: string): string {
  const [first = "", ...rest] = name.split("/");
  const hasRegistry = rest.length > 0 && (/[.:]/.test(first) || first === "localhost");
  const [registry, path] = hasRegistry ? [first, rest.join("/")] : ["docker.io", name];
  const library = registry === "docker.io" && !path.includes("/") ? "library/" : "";
  return `${registry}/${library}${path}${/[:@]/.test(path) ? "" : ":latest"}`;
}

/** This is Juju's rule. */
export function secretKeyProblem(key: string): string | undefined {
  if (key.length <= 256 && /^[a-z](-?[a-z0-9]){2,}$/.test(key)) return;
  return "a secret's key has 3 or more lower-case letters and digits, with a letter first and single hyphens between.";
}

/** A name must not be mistaken for an id. */
export function secretNameProblem(name: string): string | undefined {
  if (/^[0-9a-z]{20}$/.test(name))
    return "a name of just 20 letters and digits would be taken for an id. Add a hyphen.";
  if (/^[A-Za-z0-9][\w-]{0,99}$/.test(name)) return;
  return "a secret's name has up to 100 letters, digits, hyphens and underscores, with a letter or digit first.";
}

/** Juju writes a secret's id alone, after `secret:`, or after `secret://` and a model's UUID. */
export function idInUri(text: string): string | undefined {
  return /^(?:secret:(?:\/\/)?)?(?:[0-9a-f-]{36}\/)?([0-9a-z]{20})$/.exec(text)?.[1];
}
