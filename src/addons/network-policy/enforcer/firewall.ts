/** Keeps the rules in the kernel, with a copy from which they can be put back while the API server is away. */
import { existsSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { missingParts } from "../../../host/network-state.ts";
import { decodeJson } from "../../../interfaces/encoding.ts";
import { readIfPresent } from "../../../system/files.ts";
import { run } from "../../../system/processes/run.ts";
import { render, witnesses } from "../compiler/nftables.ts";
import type { Ruleset } from "../compiler/ruleset.ts";
import { rulesName } from "../places.ts";

/** The id of the sandbox at each address. */
type Holders = Readonly<Record<string, string>>;

/** A flush shows in either table, and `nft` reads the whole of a table to list one chain. So the large one is seldom read. */
const looksPerFullLook = 15;

export class Firewall {
  private readonly rulesPath: string;
  private readonly holdersPath: string;
  /** The script that this process last loaded. */
  private loaded?: string;
  private looks = 0;

  constructor(
    private readonly directory: string,
    private readonly podCidr: string,
  ) {
    this.rulesPath = `${directory}/${rulesName}`;
    this.holdersPath = `${directory}/holders.json`;
  }

  async load(ruleset: Ruleset): Promise<void> {
    const script = render(ruleset, this.podCidr);
    if (script === this.loaded) return;
    const holders = Object.fromEntries(ruleset.pods.map(({ sandbox }) => [sandbox.address, sandbox.id]));
    if (ruleset.checksSources) await this.forgetDeparted(holders);
    const next = `${this.rulesPath}.next`;
    await mkdir(this.directory, { recursive: true, mode: 0o700 });
    await writeFile(next, script);
    await run(["nft", "--file", next]);
    await rename(next, this.rulesPath);
    await writeFile(this.holdersPath, JSON.stringify(holders));
    this.loaded = script;
  }

  /** Loads the last rules again if the kernel has lost them. Returns whether it had. */
  async repair(): Promise<boolean> {
    const hasRules = this.loaded !== undefined || existsSync(this.rulesPath);
    const { small, large } = witnesses;
    const nftables = this.looks++ % looksPerFullLook === 0 ? [small, large] : [small];
    if (!hasRules || (await missingParts(run, { nftables })).length === 0) return false;
    // Should the copy have gone too, the next load makes a new one.
    this.loaded = undefined;
    await run(["nft", "--file", this.rulesPath]);
    return true;
  }

  /** The next pod at an address would inherit the connections that were allowed to the last one. */
  private async forgetDeparted(holders: Holders): Promise<void> {
    const earlier = (decodeJson(readIfPresent(this.holdersPath)) ?? {}) as Holders;
    for (const address of Object.keys(earlier).filter((each) => holders[each] !== earlier[each])) {
      // It fails when there is nothing to delete.
      for (const end of ["--orig-src", "--reply-src"]) await run(["conntrack", "-D", end, address], { mayFail: true });
    }
  }
}
