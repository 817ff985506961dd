/** `scripts/isolated` runs this while there is still an uplink. */
import { buildTofuProvider, installPythonClients, obtainTofu } from "./tools.ts";

await Promise.all([buildTofuProvider(), installPythonClients(), obtainTofu()]);
