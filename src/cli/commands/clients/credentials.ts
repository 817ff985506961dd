import { KeelsonError } from "../../../basics/errors.ts";
import { generateKey } from "../../../pki/keys.ts";
import type { ResultOf } from "../../../rpc/methods.ts";
import type { Spec } from "../../../spec/spec.ts";
import { connectFor } from "../../connect.ts";

const commands = { kubernetes: "kubeconfig", swarm: "docker-env" } as const;

/** The key is made here, and the controller sees only its public half. */
export async function credentials(
  cluster: string,
  engine: Spec["engine"],
): Promise<ResultOf<"Clusters.Credentials"> & { privateKey: string }> {
  const { client } = await connectFor(cluster);
  const { privateKey, publicKey } = generateKey();
  const answer = await client.call("Clusters.Credentials", { cluster, publicKey });
  if (answer.engine === engine) return { ...answer, privateKey };
  const hint = `Use \`keelson ${commands[answer.engine]} ${cluster}\`.`;
  throw new KeelsonError("invalid", `${cluster} is a ${answer.engine} cluster`, hint);
}
