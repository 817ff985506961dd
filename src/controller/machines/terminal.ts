/** A terminal on a machine. The provider makes it, and all else is done by ordinary commands there. */
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { text } from "node:stream/consumers";
import { KeelsonError } from "../../basics/errors.ts";
import type { State } from "../../model/state/state.ts";
import { type RemoteNeeds, spawnOn, succeeded } from "./remote.ts";

export interface TerminalSize {
  readonly rows: number;
  readonly columns: number;
}

export interface TerminalRequest extends TerminalSize {
  readonly machine: string;
  /** This is the user's `TERM`. */
  readonly type: string;
  /** With none, the user gets a shell. */
  readonly command: readonly string[];
}

export interface Terminal {
  readonly child: ChildProcessWithoutNullStreams;
  resize(size: TerminalSize): Promise<void>;
}

const longestPreamble = 4096;

/**
 * It first prints the name of its device. OpenSSH makes a terminal with every mode off for a client that has none. A type of terminal that the machine does not know would leave programs with
 * no keys and no colours. The shell is not a login shell, since that would take Keelson's programs off the PATH.
 */
const script = `TERM=$1; stty sane iutf8 rows "$2" cols "$3" 2>/dev/null; shift 3
ls /etc/terminfo/*/"$TERM" /lib/terminfo/*/"$TERM" /usr/share/terminfo/*/"$TERM" 2>/dev/null | grep -q . || TERM=xterm-256color
export TERM; cd; echo "keelson-terminal $(tty)"
[ $# -gt 0 ] || set -- "$(command -v bash || echo sh)" -i
exec "$@"`;

/** Reads the device's name off the output, and leaves the rest to be read. */
function deviceOf({ stdout }: ChildProcessWithoutNullStreams): Promise<string | undefined> {
  return new Promise((resolve) => {
    let start = Buffer.alloc(0);
    const finish = (device?: string): void => {
      stdout.off("readable", look).off("end", finish);
      resolve(device);
    };
    function look(): void {
      start = Buffer.concat([start, stdout.read() ?? Buffer.alloc(0)]);
      const found = /keelson-terminal (\/dev\/pts\/\d+)\r*\n/.exec(start.toString("latin1"));
      if (!found && start.length < longestPreamble) return;
      finish(found?.[1]);
      if (found) stdout.unshift(start.subarray(found.index + found[0].length));
    }
    stdout.on("readable", look).on("end", finish);
  });
}

export async function openTerminal(services: RemoteNeeds, state: State, request: TerminalRequest): Promise<Terminal> {
  const { machine, type, rows, columns, command } = request;
  const words = ["sh", "-c", script, "keelson shell", type, `${rows}`, `${columns}`, ...command];
  const child = await spawnOn(services, state, machine, words, { terminal: true });
  const device = await deviceOf(child);
  if (!device) {
    child.kill("SIGTERM");
    const said = (await text(child.stderr).catch(() => "")).trim().split("\n").at(-1);
    const hint = `\`keelson exec ${state.cluster.name} ${machine} -- COMMAND\` needs none.`;
    throw new KeelsonError("failed", `${machine} gave no terminal${said ? `: ${said}` : ""}`, hint);
  }
  return {
    child,
    // The kernel tells the programs on the terminal of its new size.
    async resize(size) {
      const stty = ["stty", "-F", device, "rows", `${size.rows}`, "cols", `${size.columns}`];
      const setting = await spawnOn(services, state, machine, stty);
      setting.stdin.end();
      await succeeded(setting, "resizing the terminal");
    },
  };
}
