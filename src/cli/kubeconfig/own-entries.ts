/** A cluster's entries in the user's kubeconfig. Each has an extension that says whose it is, which `kubectl` keeps. */
import { existsSync } from "node:fs";
import { KeelsonError } from "../../basics/errors.ts";
import { quote } from "../../basics/suggest.ts";
import { editKubeconfig, readKubeconfig } from "./kubeconfig-files.ts";
import { type Entry, type KubeconfigText, type ListName, listNames } from "./kubeconfig-text.ts";

/** Two homes may each have a cluster of the same name. */
export interface Claimant {
  readonly home: string;
  readonly cluster: string;
}

export interface Login {
  readonly server: string;
  readonly ca: string;
  readonly token: string;
  readonly namespace?: string;
}

const extensionName = "keelson.io";
const nouns = { clusters: "cluster", users: "user", contexts: "context" } as const;

function isOwn(list: ListName, entry: Entry, { home, cluster }: Claimant): boolean {
  const { extensions } = Object(entry[nouns[list]]);
  const mark = Array.isArray(extensions) ? extensions.find((each) => each?.name === extensionName) : undefined;
  return mark?.extension?.home === home && mark.extension.cluster === cluster;
}

const hasOwn = (kubeconfig: KubeconfigText, claimant: Claimant): boolean =>
  listNames.some((list) => kubeconfig.entries(list).some((entry) => isOwn(list, entry, claimant)));

function refuseTaken(kubeconfig: KubeconfigText, path: string, name: string, claimant: Claimant): void {
  const taken = listNames.find((list) =>
    kubeconfig.entries(list).some((entry) => entry.name === name && !isOwn(list, entry, claimant)),
  );
  if (!taken) return;
  const message = `${path} has a ${nouns[taken]} named ${quote(name)} that is not this cluster's`;
  throw new KeelsonError("refused", message, "Choose another name with --context, or remove that one.");
}

/**
 * Returns the file that is to have the entries: the one that has them already, or else the first that exists, or else
 * the last. `kubectl` chooses in the same way. A name that another has in any of the files is refused.
 */
export function chooseFile(paths: readonly string[], name: string, claimant: Claimant): string {
  const files = paths.filter((path) => existsSync(path)).map((path) => ({ path, kubeconfig: readKubeconfig(path) }));
  for (const { path, kubeconfig } of files) refuseTaken(kubeconfig, path, name, claimant);
  return (files.find(({ kubeconfig }) => hasOwn(kubeconfig, claimant)) ?? files[0])?.path ?? paths.at(-1) ?? "";
}

/** Puts the cluster's entries in the place of those that it had. A namespace that the user has chosen since is kept. */
export function putEntries(path: string, name: string, claimant: Claimant, login: Login): Promise<void> {
  return editKubeconfig(path, (kubeconfig) => {
    refuseTaken(kubeconfig, path, name, claimant);
    const isReplaced = (list: ListName) => (entry: Entry) => entry.name === name && isOwn(list, entry, claimant);
    const [former] = kubeconfig.entries("contexts").filter(isReplaced("contexts"));
    const namespace = Object(former?.context).namespace ?? login.namespace;
    const bodies = {
      clusters: { server: login.server, "certificate-authority-data": Buffer.from(login.ca).toString("base64") },
      users: { token: login.token },
      contexts: { cluster: name, user: name, ...(namespace && { namespace }) },
    };
    for (const list of listNames) {
      const extensions = [{ name: extensionName, extension: { ...claimant } }];
      kubeconfig.remove(list, isReplaced(list));
      kubeconfig.add(list, { name, [nouns[list]]: { ...bodies[list], extensions } });
    }
    kubeconfig.setCurrentContext(name);
  });
}

/** The first file that names a current context decides. Returns the earlier file that would overrule this one, if any. */
export function overrulingFile(paths: readonly string[], path: string): string | undefined {
  return paths.slice(0, paths.indexOf(path)).find((earlier) => readKubeconfig(earlier).data["current-context"]);
}

/** Returns the names of the contexts that it has removed. */
export async function removeEntries(paths: readonly string[], claimant: Claimant): Promise<string[]> {
  const present = paths.filter((path) => existsSync(path));
  const contexts: string[] = [];
  for (const path of present.filter((each) => hasOwn(readKubeconfig(each), claimant))) {
    await editKubeconfig(path, (kubeconfig) => {
      for (const list of listNames) {
        const removed = kubeconfig.remove(list, (entry) => isOwn(list, entry, claimant));
        if (list === "contexts") contexts.push(...removed.map(({ name }) => name));
      }
    });
  }
  // No other context is made current, since the user's next command would then go to a cluster that they did not choose.
  const isLeft = (kubeconfig: KubeconfigText): boolean => contexts.includes(kubeconfig.data["current-context"] ?? "");
  for (const path of present.filter((each) => isLeft(readKubeconfig(each))))
    await editKubeconfig(path, (kubeconfig) => isLeft(kubeconfig) && kubeconfig.setCurrentContext(""));
  return contexts;
}
