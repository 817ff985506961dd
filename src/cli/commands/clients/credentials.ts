import { KeelsonError } from "../../../basics/errors.ts";
import type { CredentialsCommand } from "../../../engines/engine-traits.ts";
import { engineTraits } from "../../../engines/traits.ts";
import { generateKey } from "../../../pki/keys.ts";
import type { ResultOf } from "../../../rpc/methods.ts";
import { connectFor } from "../../connect.ts";

/** The key is made here, and the controller sees only its public half. */
export async function credentials(
  cluster: string,
  command: CredentialsCommand,
): Promise<ResultOf<"Clusters.Credentials"> & { privateKey: string }> {
  const { client } = await connectFor(cluster);
  const { privateKey, publicKey } = generateKey();
  const answer = await client.call("Clusters.Credentials", { cluster, publicKey });
  const { credentialsCommand } = engineTraits(answer.engine);
  if (command === credentialsCommand) return { ...answer, privateKey };
  const hint = `Use \`keelson ${credentialsCommand} ${cluster}\`.`;
  throw new KeelsonError("invalid", `${cluster} is a ${answer.engine} cluster`, hint);
}
