/** How a user's TypeScript charm is run, beyond what a built-in one needs. */
import { problemIn, runAction } from "../../host/action.ts";
import { type PassInputs, runPass } from "../../host/pass.ts";
import { unitPath } from "../../host/services/services.ts";
import { operatedAt } from "../../model/views/placement.ts";
import type { Charm, Context } from "../../sdk/charm.ts";
import { blocked, type Status } from "../../sdk/status.ts";
import type { TurnResult } from "../driver.ts";
import type { UnitDirectory } from "../unit-runtime/unit-directory.ts";

/** A unit may touch only the services that it made. They are recorded first, so that they go when it does. */
function confined(context: Context, directory: UnitDirectory): Context {
  const { host } = context;
  const claim = async (name: string): Promise<void> => {
    if (operatedAt(host.nodeName)) throw new Error("an operator has no services. Use `workload`.");
    if (directory.services().includes(name)) return;
    if (!/^[a-z][a-z0-9-]{0,99}$/.test(name))
      throw new Error(`"${name}" is not a name of lower-case letters, digits and hyphens`);
    if (host.read(unitPath(name)) !== undefined) throw new Error(`the service ${name} belongs to something else`);
    await directory.addService(name);
  };
  const service: typeof host.service = (spec) => claim(spec.name).then(() => host.service(spec));
  const removeService = (name: string): Promise<void> => claim(name).then(() => host.removeService(name));
  const restart = (name: string): Promise<void> => claim(name).then(() => host.restart(name));
  return { ...context, host: { ...host, service, removeService, restart } };
}

function stated(status: Status | undefined): Status {
  if (typeof status?.kind !== "string") throw new Error("the charm returned no status");
  return status;
}

/** The charm, with its options and results checked, and kept to its own services. */
export function guarded(own: Charm, directory: UnitDirectory): Charm {
  return {
    ...own,
    async reconcile(context) {
      const problem = problemIn(own.options, context.config);
      return problem ? blocked(`the option ${problem}`) : stated(await own.reconcile(confined(context, directory)));
    },
    remove: own.remove && (async (context) => stated(await own.remove?.(confined(context, directory)))),
    actions: Object.fromEntries(
      Object.entries(own.actions ?? {}).map(([name, action]) => [
        name,
        { ...action, run: (context, params) => action.run(confined(context, directory), params) },
      ]),
    ),
  };
}

/** Runs the action that waits, or else a pass. */
export async function takeTurn(inputs: PassInputs): Promise<TurnResult> {
  const action = inputs.unit.guest?.action;
  if (action) {
    await inputs.commit({ unit: inputs.unit.name, action: { id: action.id, state: "running" } });
    return { commit: await runAction(inputs, action), busy: true, retryIn: 0 };
  }
  const { commit, retryIn } = await runPass(inputs);
  return { commit, retryIn, busy: retryIn !== undefined && ["waiting", "maintenance"].includes(commit.status.kind) };
}
