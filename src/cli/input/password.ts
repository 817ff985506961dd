import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { refuseReplaced } from "../../basics/decode.ts";
import { KeelsonError } from "../../basics/errors.ts";
import { ByteReader } from "../../system/byte-reader.ts";

let piped: ByteReader | undefined;

/** Reads a password unseen from the terminal, or else from standard input. It is never an argument, which `ps` would show. */
export async function askPassword(question: string): Promise<string> {
  let password: string;
  if (process.stdin.isTTY) {
    const terminal = createInterface({
      input: process.stdin,
      output: new Writable({ write: (_, __, done) => done() }),
      terminal: true,
    });
    process.stderr.write(`${question}: `);
    const ended = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
    password = await Promise.race([terminal.question("").catch(() => ""), ended]);
    terminal.close();
    process.stderr.write("\n");
  } else {
    piped ??= new ByteReader(process.stdin);
    password = (await piped.line(4096)).replace(/\r$/, "");
  }
  if (!password)
    throw new KeelsonError("invalid", "no password was given", "Type it, or give it as a line of standard input.");
  refuseReplaced(password, "the password");
  return password;
}
