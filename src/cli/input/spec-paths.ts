import { providerTraits } from "../../providers/traits.ts";
import { isRevision } from "../../spec/settings/charm-inputs.ts";
import { spellCharm } from "../../spec/settings/charmhub.ts";
import type { Spec } from "../../spec/spec.ts";

/** Rewrites, in place, the paths that the controller needs whole. Those of references, charts and manifests stay as typed. */
export function rewritePaths(spec: Spec, rewrite: (path: string) => string): Spec {
  spec.provider = providerTraits(spec.provider.type).mapPaths?.(spec.provider, rewrite) ?? spec.provider;
  for (const application of Object.values(spec.applications ?? {})) {
    application.charm = spellCharm(application, rewrite);
    const { resources = {} } = application;
    for (const [name, source] of Object.entries(resources)) if (!isRevision(source)) resources[name] = rewrite(source);
  }
  return spec;
}
