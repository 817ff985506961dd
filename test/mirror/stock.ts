import { publishDefinitions } from "./definitions.ts";
import { publishDownloads } from "./downloads.ts";
import { obtainHelm } from "./helm.ts";
import { buildPause, buildProject, obtainNode, obtainTraefik } from "./programs.ts";

/** Makes a `<component>@<version>` ready to be served. It needs an uplink, unless that has been done before. */
export async function stock(id) {
  const [component, version] = id.split("@");
  if (component === "node") await obtainNode(version);
  else if (component === "helm") await obtainHelm(version);
  else if (component === "pause") await buildPause(version);
  else if (component === "traefik") await obtainTraefik(version);
  else if (component !== "gatewayApi") await buildProject(component, version);
  await publishDownloads(component, version);
  await publishDefinitions(component, version);
}
