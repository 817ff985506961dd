/** When an API server may begin to refuse requests that have no credentials. */
import { encodeBoolean, isTrue } from "../../../interfaces/encoding.ts";
import { NotReady, waiting } from "../../../sdk/index.ts";
import type { ControlPlaneContext } from "./definition.ts";

/** A worker's agent needs only a few seconds to update itself and reload its proxy. */
const patience = 60_000;
const waitingSince = "anonymous:waiting-since";

/**
 * A worker that an earlier Keelson set up checks the API servers with no credentials, and would take them all to be
 * down. So they refuse such requests only once every worker's check has a token. From then on no worker has a say.
 */
export function mayRefuseAnonymous({ endpoints, host, log, memory }: ControlPlaneContext): boolean {
  const { relation } = endpoints.peers;
  if (isTrue(relation.ownData["refuses-anonymous"])) return true;
  const behind = endpoints["kube-control"].workers.filter(
    (worker) => worker.life !== "dead" && worker.checksAnonymously,
  );
  if (behind.length === 0) {
    relation.publish({ "refuses-anonymous": encodeBoolean(true) });
    return true;
  }
  const names = behind.map(({ nodeName }) => nodeName).sort();
  const which = names.length > 1 ? `${names[0]} and ${names.length - 1} more` : names[0];
  const since = (memory.get(waitingSince) as number | undefined) ?? host.now();
  memory.set(waitingSince, since);
  // A short wait spares the API server a second restart.
  if (behind.some(({ isLost }) => !isLost) && host.now() - since < patience) {
    const options = { on: endpoints["kube-control"], retryIn: 5000 };
    throw new NotReady(waiting(`${which} to check the API servers with a token`, options));
  }
  log.warn(`the API server takes anonymous requests for as long as the agent of ${which} is not updated`);
  return false;
}
