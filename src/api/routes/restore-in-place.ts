/** Reads a request to restore in place. It is a route and no RPC method, since it may bring a backup with it. */
import * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { requestRestore } from "../../controller/restore/request.ts";
import { namedSource, uploadedSource } from "../../controller/restore/sources.ts";
import type { Plan } from "../../model/plan/plan.ts";
import type { ClusterUser } from "../http/access.ts";
import { type Exchange, queryOf } from "../http/route.ts";

/** With `snapshot` there is no body. With `file`, which is only a name to show, the body is that backup, decrypted. */
const querySchema = z.object({
  snapshot: z.string().min(1).max(4096).optional(),
  file: z.string().min(1).max(4096).default("a backup"),
  dryRun: z.stringbool().default(false),
  expect: z.string().max(100).optional(),
});

export async function restoreInPlace(
  { controller, request, body }: Exchange,
  { user, state }: ClusterUser,
): Promise<Plan> {
  const query = queryOf(request);
  const { data, error } = querySchema.safeParse(Object.fromEntries(query));
  if (!data) throw new KeelsonError("invalid", `the restore's ${error.issues[0]?.path.join(".")} is not valid`);
  const { snapshot, file, dryRun, expect } = data;
  const source = await (snapshot === undefined
    ? uploadedSource(file, body.take(Number.POSITIVE_INFINITY))
    : namedSource(controller, state, snapshot));
  const terms = { actor: user.actor, levelOn: user.levelOn, confirmed: query.getAll("confirmed"), dryRun, expect };
  const plan = await requestRestore(controller, state, terms, source);
  // A client that is still sending would see a broken pipe, and not the answer.
  await body.discard();
  return plan;
}
