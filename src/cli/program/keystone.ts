import type { Command } from "commander";
import { bare, command } from "./define.ts";
import { lazily } from "./lazily.ts";

const code = () => import("../commands/controller/keystone.ts");

export function addKeystone(program: Command): void {
  const example = "keelson keystone set --cloud service";
  const keystone = bare(program, "keystone", "let a cloud's users into Magnum's API", [example]);
  command(keystone, "set", "name the Keystone to trust, and the controller's own user there", [example])
    .option("--cloud <cloud>", "an entry of clouds.yaml with that user's password; by default the OS_ variables")
    .option("--admin-project <id>", "let this project's admins publish templates, set quotas and manage all tenants")
    .action(lazily(code, "set"));
  command(keystone, "show", "show that Keystone, and its tenants' clusters", ["keelson keystone show"]).action(
    lazily(code, "show"),
  );
  command(keystone, "off", "stop accepting its tokens", ["keelson keystone off"]).action(lazily(code, "off"));
}
