/** The files of CustomResourceDefinitions that upstream publishes, made from each project's Go types with controller-gen. */
import { readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { parse, stringify } from "yaml";
import { succeed } from "../support/site.ts";
import { goEnvironment, writeModule } from "./go.ts";
import { makeOnce } from "./make-once.ts";
import { downloadDirectory } from "./places.ts";
import { buildProject } from "./programs.ts";

const controllerTools = "0.23.0";

/** Each file also holds objects of other kinds, as upstream's do. Keelson must pass over those. */
const files = {
  metallb: (version) => ({
    path: `raw.githubusercontent.com/metallb/metallb/v${version}/config/manifests/metallb-native.yaml`,
    module: "go.universe.tf/metallb",
    packages: ["api/v1beta1", "api/v1beta2"],
    amend({ metadata, spec }) {
      if (metadata.name !== "bgppeers.metallb.io") return;
      const service = { name: "metallb-webhook-service", namespace: "metallb-system", path: "/convert" };
      const webhook = { clientConfig: { service }, conversionReviewVersions: ["v1beta1", "v1beta2"] };
      spec.conversion = { strategy: "Webhook", webhook };
    },
  }),

  gatewayApi: (version) => ({
    path: `github.com/kubernetes-sigs/gateway-api/releases/download/v${version}/standard-install.yaml`,
    module: "sigs.k8s.io/gateway-api",
    packages: ["apis/v1", "apis/v1beta1"],
    amend({ metadata }) {
      metadata.annotations = {
        // Kubernetes takes no definition in a group under k8s.io without this.
        "api-approved.kubernetes.io": "unapproved, made for Keelson's tests",
        "gateway.networking.k8s.io/bundle-version": `v${version}`,
        "gateway.networking.k8s.io/channel": "standard",
      };
    },
  }),
};

const otherObject = {
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "not-a-definition", namespace: "default" },
};

async function generate(scratch, module, version, packages) {
  const { "controller-gen": generator } = await buildProject("controllerTools", controllerTools);
  const paths = packages.map((path) => `${module}/${path}`);
  await writeModule(scratch, [{ modules: { [module]: version }, programs: paths.map((path) => ({ package: path })) }]);
  const command = [generator, "crd", ...paths.map((path) => `paths=${path}`), "output:crd:dir=made"];
  await succeed(command, { cwd: scratch, env: await goEnvironment() });
  const made = (await readdir(join(scratch, "made"))).sort();
  return Promise.all(made.map(async (name) => parse(await readFile(join(scratch, "made", name), "utf8"))));
}

/** Most components have no definitions. */
export async function publishDefinitions(component, version) {
  if (!files[component]) return;
  const { path, module, packages, amend } = files[component](version);
  await makeOnce(join(downloadDirectory, path), async (output) => {
    console.error(`setup: generating the definitions of ${component} ${version}`);
    const definitions = await generate(join(dirname(output), "module"), module, version, packages);
    for (const definition of definitions) amend(definition);
    const documents = [otherObject, ...definitions].map((each) => stringify(each, { aliasDuplicateObjects: false }));
    await writeFile(output, `# This file was made by Keelson's tests.\n---\n${documents.join("---\n")}`);
  });
}
