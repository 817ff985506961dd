import { writeAtomically } from "../../../system/files.ts";
import { homeAt } from "../../../system/home.ts";
import { connectToStay } from "../../connect.ts";
import { openInBrowser } from "../../output/browser.ts";
import { type Formatted, isTerminal, note, print } from "../../output/output.ts";

export async function dashboard(options: Formatted & { open: boolean }): Promise<void> {
  const { client, credentials } = await connectToStay();
  const url = `${credentials.url}/dashboard/login?ticket=${(await client.call("Users.Ticket", {})).ticket}`;
  const { authority } = homeAt();
  await writeAtomically(authority, credentials.ca, 0o644);
  if (options.format === "text")
    note(`This link works once, within two minutes. A browser warns of it until it trusts ${authority}.`);
  await print(options, { url, authority }, () => url);
  if (options.open && isTerminal(process.stdout)) openInBrowser(url);
}
