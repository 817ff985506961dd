import { statSync } from "node:fs";
import { KeelsonError } from "../../../basics/errors.ts";
import { quote } from "../../../basics/suggest.ts";
import { homeAt } from "../../../system/home.ts";
import { editKubeconfig, kubeconfigPaths } from "../../kubeconfig/kubeconfig-files.ts";
import { rememberMerge } from "../../kubeconfig/merges.ts";
import { chooseFile, overrulingFile, putEntries } from "../../kubeconfig/own-entries.ts";
import { printKubeconfig } from "../../output/kubeconfig.ts";
import { type Formatted, note, print, printable } from "../../output/output.ts";
import { type CredentialOptions, obtainCredential } from "./credentials.ts";

type KubeconfigOptions = Formatted & CredentialOptions & { merge?: boolean; context?: string };

async function merge(cluster: string, options: KubeconfigOptions): Promise<void> {
  const { context = `keelson-${cluster}` } = options;
  if (!/^\w[\w.@:/-]{0,252}$/.test(context))
    throw new KeelsonError("invalid", `${quote(context)} cannot name a context`, "Use letters, digits and hyphens.");
  const claimant = { home: homeAt().directory, cluster };
  const paths = await kubeconfigPaths();
  // The file is judged first, so that no credential is given out in vain.
  const file = chooseFile(paths, context, claimant);
  const { ca, proof: token, servers, namespace } = await obtainCredential({ cluster, command: "kubeconfig" }, options);
  await rememberMerge(cluster, file);
  await putEntries(file, context, claimant, { server: servers[0]?.url ?? "", ca, token, namespace });
  const overruling = overrulingFile(paths, file);
  if (overruling) {
    await rememberMerge(cluster, overruling);
    await editKubeconfig(overruling, (kubeconfig) => kubeconfig.setCurrentContext(context));
  }
  if (statSync(file).mode & 0o044)
    note(printable(`! others can read ${file}, and your token in it. \`chmod 600\` ends that.`));
  await print(options, { name: cluster, context, file }, () =>
    printable(`${context} is now the current context in ${file}.  Next: kubectl get nodes`),
  );
}

export async function kubeconfig(cluster: string, options: KubeconfigOptions): Promise<void> {
  if (options.merge) return merge(cluster, options);
  if (options.context !== undefined) throw new KeelsonError("invalid", "--context needs --merge");
  const issued = await obtainCredential({ cluster, command: "kubeconfig" }, options);
  const { ca, proof: token, servers, namespace, user: who } = issued;
  await printKubeconfig({ ca, servers, namespace, user: { name: `${cluster}-${who}`, user: { token } } }, options);
}
