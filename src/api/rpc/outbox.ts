import type { WebSocket } from "ws";

/** A client that sends calls and does not read the replies is cut off here, and starts afresh when it connects again. */
export const mostWaitingBytes = 8 * 1024 * 1024;

/** Node.js keeps a TLS buffer as large as its largest write for as long as a connection lasts. This fits the smallest. */
export const fragmentBytes = 15 * 1024;

type Socket = Pick<WebSocket, "bufferedAmount" | "send" | "terminate">;

/**
 * Sends one connection's messages in order, and a large one in fragments. The message that is on its way does not count
 * towards the limit, since a large cluster's status or its leader's view can be past that by itself.
 */
export class Outbox {
  private readonly waiting: Buffer[] = [];
  private waitingBytes = 0;
  private isSending = false;

  constructor(private readonly socket: Socket) {}

  send(message: string): void {
    if (this.waitingBytes + this.socket.bufferedAmount > mostWaitingBytes) this.socket.terminate();
    else if (!this.isSending && message.length <= fragmentBytes) this.socket.send(message);
    else {
      const bytes = Buffer.from(message);
      this.waiting.push(bytes);
      this.waitingBytes += bytes.length;
      if (!this.isSending) this.sendNext();
    }
  }

  private sendNext(): void {
    const message = this.waiting.shift();
    this.isSending = message !== undefined;
    if (!message) return;
    this.waitingBytes -= message.length;
    this.sendRest(message);
  }

  private sendRest(rest: Buffer): void {
    const fin = rest.length <= fragmentBytes;
    this.socket.send(rest.subarray(0, fragmentBytes), { binary: false, fin }, (error) => {
      if (error) this.socket.terminate();
      else if (fin) this.sendNext();
      else this.sendRest(rest.subarray(fragmentBytes));
    });
  }
}
