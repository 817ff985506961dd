import type { ProviderOf } from "../../spec/provider.ts";
import type { ProviderTraits } from "../provider-traits.ts";

export const uninstallPath = "/opt/keelson/uninstall";

/** What to tell the user of a host that Keelson gave up without reaching it. */
export const leftOnHost = `Keelson's services and data are still there: run ${uninstallPath} on the host`;

export interface LoginFiles {
  readonly identityFile?: string;
  readonly configFile?: string;
}

export function mapLoginPaths<Login extends LoginFiles>(login: Login, rewrite: (path: string) => string): Login {
  return {
    ...login,
    ...(login.identityFile && { identityFile: rewrite(login.identityFile) }),
    ...(login.configFile && { configFile: rewrite(login.configFile) }),
  };
}

export const sshTraits: ProviderTraits<ProviderOf<"ssh">> = {
  hasMachines: true,
  listsMachines: true,
  rootIsController: false,
  usesTunnels: true,
  pinsControllerPort: false,
  needsCloudLogin: false,
  canLeaveUnreachable: true,
  answersForAnyAddress: true,
  fitVerdict: "Every host is fit.",
  mapPaths: mapLoginPaths,

  removalWarning(force) {
    const warning = "takes the cluster and all its data off every host";
    return force ? `${warning}. Where one cannot be reached, ${leftOnHost}` : warning;
  },
};
