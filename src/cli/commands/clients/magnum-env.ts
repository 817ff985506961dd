import { writeAtomically } from "../../../system/files.ts";
import { homeAt } from "../../../system/home.ts";
import { connectToStay } from "../../connect.ts";
import { exportLines, type Formatted, print } from "../../output/output.ts";

/** The controller is started to stay, since `openstack` cannot start it. */
export async function magnumEnv(options: Formatted): Promise<void> {
  const { credentials } = await connectToStay();
  const { authority } = homeAt();
  await writeAtomically(authority, credentials.ca, 0o644);
  const variables = {
    OS_AUTH_TYPE: "admin_token",
    OS_ENDPOINT: `${credentials.url}/v1`,
    OS_TOKEN: credentials.password,
    OS_CACERT: authority,
  };
  await print(options, variables, () => exportLines(variables, ["OS_CLOUD", "OS_AUTH_URL"]));
}
