import { KeelsonError } from "../basics/errors.ts";
import { fromFailure, type Reply, type Request, type Transport, versionsOf } from "./envelope.ts";
import type { MethodName, ParamsOf, ResultOf } from "./methods.ts";

const lost = (): KeelsonError => new KeelsonError("unavailable", "lost the connection to the controller");

/** Calls run concurrently. When the connection ends, all that are pending fail as `unavailable`. */
export class RpcClient {
  private readonly ending = new AbortController();
  readonly closed: AbortSignal = this.ending.signal;
  private lastId = 0;
  private readonly pending = new Map<number, { resolve(value: never): void; reject(error: Error): void }>();

  constructor(private readonly transport: Transport) {
    transport.listen(
      (message) => this.receive(message),
      () => this.close(),
    );
  }

  call<M extends MethodName>(method: M, params: ParamsOf<M>): Promise<ResultOf<M>> {
    if (this.closed.aborted) return Promise.reject(lost());
    const [type = "", request = ""] = method.split(".");
    const id = ++this.lastId;
    const message: Request = { "request-id": id, type, version: versionsOf(type)[0] ?? 1, request, params };
    return new Promise((resolve, reject) => {
      this.pending.set(id, { resolve, reject });
      this.transport.send(JSON.stringify(message));
    });
  }

  close(): void {
    if (this.closed.aborted) return;
    this.ending.abort();
    this.transport.close();
    for (const { reject } of this.pending.values()) reject(lost());
    this.pending.clear();
  }

  private receive(message: string): void {
    const reply = JSON.parse(message) as Reply;
    const call = this.pending.get(reply["request-id"]);
    this.pending.delete(reply["request-id"]);
    if (reply.error === undefined) call?.resolve(reply.response as never);
    else call?.reject(fromFailure(reply));
  }
}
