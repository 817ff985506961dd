import { createInterface } from "node:readline/promises";
import { KeelsonError } from "../../basics/errors.ts";

/** Asks the user at the terminal, and throws unless the answer is yes. */
export async function confirm(confirmations: readonly string[], question = "Go ahead?"): Promise<void> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) {
    throw new KeelsonError(
      "needs-confirmation",
      `this needs confirming: ${confirmations.join("; ")}`,
      "Nothing was changed. Add --yes to go ahead.",
    );
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const ended = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const answer = await Promise.race([terminal.question(`${question} [y/N] `).catch(() => ""), ended]);
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new KeelsonError("refused", "nothing was changed");
}
