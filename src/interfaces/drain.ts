/** A node asks to be drained under the key `drain`, giving its purpose. The control-plane leader answers. */
import { decodeJson } from "./encoding.ts";

export interface DrainAnswer {
  /** The request that this answers. */
  readonly purpose: string;
  readonly since: number;
  /** What is still in the way of the drain. It is absent once the node is empty. */
  readonly obstacle?: string;
}

export interface DrainChannel {
  /** Asks for the node to be drained. With no purpose, it says that the node may take pods again. */
  requestDrain(purpose: string | undefined): void;
  drainAnswer(): DrainAnswer | undefined;
}

export function decodeDrainAnswer(text: string | undefined): DrainAnswer | undefined {
  const { purpose, since, obstacle } = (decodeJson(text) ?? {}) as Partial<Record<keyof DrainAnswer, unknown>>;
  if (typeof purpose !== "string" || typeof since !== "number") return;
  return { purpose, since, obstacle: typeof obstacle === "string" ? obstacle : undefined };
}
