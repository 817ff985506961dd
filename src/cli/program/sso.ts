import { Argument, type Command, Option } from "commander";
import { bare, command, commaSeparated } from "./define.ts";
import { lazily } from "./lazily.ts";

const code = {
  sso: () => import("../commands/controller/sso.ts"),
  oidc: () => import("../commands/clients/oidc.ts"),
};

const scopesOption = (): Option =>
  new Option("--scopes <list>", "the scopes to ask for, in place of the usual ones").argParser(commaSeparated);

/** A group's name may hold commas, as one from LDAP does, so each has a flag of its own. */
const collected = (text: string, earlier: string[] = []): string[] => [...earlier, text];

export function addSingleSignOn(program: Command): void {
  const example = "keelson sso set https://id.example --client-id keelson --username-claim email";
  const sso = bare(program, "sso", "let an OpenID Connect provider's users in", [example]);
  command(sso, "set <issuer>", "set the controller's provider, and print how its users log in", [example])
    .requiredOption("--client-id <id>", "the controller's client at the provider")
    .option("--client-secret-stdin", "read that client's secret from the terminal or standard input")
    .option("--ca <file>", "the certificates to trust for the provider")
    .option("--username-claim <claim>", "the claim that names a user (default: sub)")
    .option("--groups-claim <claim>", "the claim that lists a user's groups (default: groups)")
    .addOption(scopesOption())
    .option("--superusers <group>", "make this group's members superusers; it may be repeated", collected)
    .action(lazily(code.sso, "set"));
  command(sso, "show", "show the provider, and each group's access", ["keelson sso show"]).action(
    lazily(code.sso, "show"),
  );
  command(sso, "grant <group> <name>", "set a group's access to a cluster", ["keelson sso grant developers demo write"])
    .addArgument(new Argument("<level>").choices(["read", "write", "admin"]))
    .action(lazily(code.sso, "grant"));
  command(sso, "revoke <group> <name>", "end a group's access to a cluster", [
    "keelson sso revoke developers demo",
  ]).action(lazily(code.sso, "revoke"));
  command(sso, "off", "remove the provider, its users and its groups' access", ["keelson sso off --yes"])
    .option("-y, --yes", "do not ask")
    .action(lazily(code.sso, "off"));
  command(sso, "kubeconfig <name>", "print a kubeconfig that signs in at the cluster's provider, and holds no secret", [
    "keelson sso kubeconfig demo > demo.kubeconfig",
  ])
    .addOption(scopesOption())
    .action(lazily(code.oidc, "kubeconfig"));
  bare(sso, "token <issuer>", "give kubectl the provider's token; that kubeconfig runs this", [
    "keelson sso token https://id.example --client-id kubernetes",
  ])
    .requiredOption("--client-id <id>", "the cluster's client at the provider")
    .option("--ca-data <base64>", "the certificates to trust for the provider")
    .addOption(scopesOption())
    .action(lazily(code.oidc, "token"));
  command(sso, "forget", "remove the tokens that are kept here for kubectl", ["keelson sso forget"]).action(
    lazily(code.oidc, "forget"),
  );
}
