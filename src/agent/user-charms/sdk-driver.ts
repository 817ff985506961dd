import { type ChildProcess, spawn } from "node:child_process";
import { formatDuration } from "../../basics/duration.ts";
import { messageOf } from "../../basics/errors.ts";
import type { Driver, Turn, TurnResult } from "../driver.ts";
import { endOf, inWords, killGroup } from "../unit-runtime/child.ts";
import { followOutput } from "../unit-runtime/output.ts";
import type { UnitRuntime } from "../unit-runtime/unit-runtime.ts";
import type { FromCharm, ToCharm } from "./messages.ts";

/** How long a pass may go on without calling its host. */
const defaultPatience = 60_000;

/** Keeps a process for one unit, and hands it each pass. A process that ends or hangs is replaced at the next. */
export class SdkDriver implements Driver {
  private child?: ChildProcess;
  private onMessage?: (message: FromCharm) => void;

  constructor(
    private readonly unitRuntime: UnitRuntime,
    private readonly wake: () => void,
  ) {}

  pass(turn: Turn): Promise<TurnResult> {
    const { patience = defaultPatience } = this.unitRuntime;
    const child = this.child ?? this.start();
    const send = (message: ToCharm): unknown => child.send(message, () => undefined);
    const giveUp = (message: string): void => {
      this.onMessage?.({ type: "failed", message });
      this.close();
    };
    const timer = setTimeout(giveUp, patience, `the charm hung: it did nothing for ${formatDuration(patience)}`);
    const onAbort = (): void => giveUp("the unit has gone");
    turn.signal.addEventListener("abort", onAbort);
    return new Promise<TurnResult>((resolve, reject) => {
      this.onMessage = (message) => {
        timer.refresh();
        if (message.type === "done")
          resolve({ ...message.result, commit: { ...message.result.commit, unit: turn.unit.name } });
        if (message.type === "failed") reject(new Error(message.message));
        if (message.type !== "commit" && message.type !== "sign") return;
        const { id } = message;
        const answer =
          message.type === "sign" ? turn.sign(message.profile, message.publicKey) : turn.commit(message.commit);
        answer.then(
          (value) => send({ type: "answer", id, value }),
          (error: unknown) => send({ type: "answer", id, error: messageOf(error) }),
        );
      };
      send({ type: "pass", unit: turn.unit, surroundings: turn.surroundings, afresh: turn.afresh });
    }).finally(() => {
      clearTimeout(timer);
      turn.signal.removeEventListener("abort", onAbort);
      this.onMessage = undefined;
    });
  }

  close(): void {
    if (this.child) killGroup(this.child);
    this.child = undefined;
  }

  private start(): ChildProcess {
    const { program, directory, log } = this.unitRuntime;
    const flags = ["--max-semi-space-size=1", "--max-old-space-size=512"];
    const child = spawn(process.execPath, [...flags, program, "run-charm", directory.path], {
      cwd: directory.charm,
      detached: true,
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    });
    const output = followOutput(child, log);
    child.on("message", (message: FromCharm) => {
      if (this.child === child) message?.type === "wake" ? this.wake() : this.onMessage?.(Object(message));
    });
    void endOf(child).then((end) => {
      if (this.child !== child) return;
      this.close();
      const thrown = output.stderr.match(/^\w*Error\b.*/gm)?.at(-1);
      const message = `the charm's process ended with ${inWords(end)}${thrown ? `: ${thrown}` : ""}`;
      if (this.onMessage) this.onMessage({ type: "failed", message });
      else log.write(message);
    });
    this.child = child;
    return child;
  }
}
