import { KeelsonError } from "../../../basics/errors.ts";
import { quote, suggestion } from "../../../basics/suggest.ts";
import { type ChangeOptions, commit, finish } from "../../confirm-plan.ts";
import { connectFor } from "../../connect.ts";
import { print, table } from "../../output/output.ts";

export async function config(
  cluster: string,
  application: string,
  items: readonly string[],
  options: ChangeOptions & { reset?: string[] },
): Promise<void> {
  const { reset = [] } = options;
  const names = items.filter((item) => !item.includes("="));
  const sets = items.length > names.length || reset.length > 0;
  if (names.length > (sets ? 0 : 1))
    throw new KeelsonError(
      "invalid",
      `${quote(names.at(-1) ?? "")} is not key=value`,
      "Give one key to read, or key=value items to set. Quote a value that holds spaces.",
    );
  const link = await connectFor(cluster);
  if (sets) {
    const set = Object.fromEntries(
      items.map((item) => [item.slice(0, item.indexOf("=")), item.slice(item.indexOf("=") + 1)]),
    );
    const plan = await commit(options, (terms) =>
      link.client.call("Clusters.SetConfig", { cluster, application, set, reset, ...terms }),
    );
    return finish(link, { ...options, about: [application] }, plan);
  }
  const result = await link.client.call("Clusters.GetConfig", { cluster, application });
  const [name] = names;
  if (name !== undefined) {
    if (!Object.hasOwn(result.config, name) && !Object.hasOwn(result.options, name))
      throw new KeelsonError(
        "invalid",
        `${application} has no option ${quote(name)}`,
        suggestion(name, Object.keys(result.config)),
      );
    return print(options, result.config[name] ?? null, () => `${result.config[name] ?? ""}\n`);
  }
  const rows = Object.entries(result.options).map(([key, { description, settable }]) => [
    key,
    JSON.stringify(result.config[key]) ?? "(unset)",
    settable ? (description.split("\n")[0] ?? "") : `${description} (set by Keelson)`,
  ]);
  await print(options, result, () => table([["OPTION", "VALUE", "MEANING"], ...rows]));
}
