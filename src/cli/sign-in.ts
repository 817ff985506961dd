/**
 * Sends the user to their identity provider, and waits for its answer. A browser on this machine brings that to a port
 * on loopback. One elsewhere cannot, so the user pastes the address at which it ended.
 */
import { createServer, type Server } from "node:http";
import { createInterface } from "node:readline";
import { KeelsonError } from "../basics/errors.ts";
import { commandRedirect, signInTime } from "../oidc/settings.ts";
import { openInBrowser } from "./output/browser.ts";
import { isTerminal, note } from "./output/output.ts";

/** Returns whether it got the port. */
function listen(server: Server): Promise<boolean> {
  return new Promise((resolve) => {
    server.on("error", () => resolve(false));
    server.listen(Number(new URL(commandRedirect).port), "127.0.0.1", () => resolve(true));
  });
}

/** Returns the query of the provider's answer. */
export async function signInAt(address: string): Promise<string> {
  const { href, protocol, searchParams } = new URL(address);
  if (protocol !== "https:") throw new KeelsonError("refused", "the provider's page for signing in is not https");
  const answerIn = (text: string): string | undefined => {
    const url = URL.canParse(text, commandRedirect) ? new URL(text, commandRedirect) : undefined;
    return url?.searchParams.get("state") === searchParams.get("state") ? url?.search : undefined;
  };
  const server = createServer();
  const isListening = await listen(server);
  const pasted = createInterface({ input: process.stdin, terminal: false });
  let timer: NodeJS.Timeout | undefined;
  note(`Sign in at this address, in a browser on any machine:\n\n  ${href}\n`);
  note(
    `If that ends at a page of ${new URL(commandRedirect).host} which does not load, paste the page's address here.`,
  );
  if (isTerminal(process.stderr)) openInBrowser(href);
  try {
    return await new Promise<string>((resolve, reject) => {
      server.on("request", (request, response) => {
        const answer = answerIn(request.url ?? "");
        const text = answer
          ? "You can close this page, and go back to the terminal."
          : "This is not the login that is awaited.";
        response.writeHead(answer ? 200 : 400, { "content-type": "text/plain", connection: "close" });
        response.end(`${text}\n`, () => answer && resolve(answer));
      });
      pasted.on("line", (line) => {
        const answer = answerIn(line.trim());
        if (answer) resolve(answer);
        else if (line.trim()) note(`That is not the address. It starts with ${commandRedirect}, and is this login's.`);
      });
      pasted.on("close", () => {
        const hint = "End the other login, or run this in a terminal.";
        if (!isListening) reject(new KeelsonError("failed", `the port of ${commandRedirect} is taken`, hint));
      });
      timer = setTimeout(() => reject(new KeelsonError("timeout", "nobody signed in within ten minutes")), signInTime);
    });
  } finally {
    clearTimeout(timer);
    pasted.close();
    server.close();
  }
}
