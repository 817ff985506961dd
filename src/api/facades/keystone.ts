import { KeelsonError } from "../../basics/errors.ts";
import { quote } from "../../basics/suggest.ts";
import type { Handlers, OfFacade } from "./handlers.ts";

export const keystoneHandlers: Handlers<OfFacade<"Keystone">> = {
  async "Keystone.Set"({ login, adminProject }, { controller, actor }) {
    // A name would not do, since each domain may have a project of that name.
    if (adminProject !== undefined && !/^[0-9a-f-]{32,36}$/.test(adminProject)) {
      const hint = "`openstack project show NAME` prints it.";
      throw new KeelsonError("invalid", `${quote(adminProject)} is not a project's id`, hint);
    }
    await controller.tenants.configure(login, adminProject, actor);
    return {};
  },

  async "Keystone.Get"(_, { controller: { tenants, deps } }) {
    const { login, trustee, adminProject = null } = await tenants.require();
    const clusters = deps.store.clusters().flatMap((state) => {
      const tenant = state.get("magnum", "")?.tenant;
      return tenant ? { name: state.cluster.name, project: tenant.project, knownAs: tenant.name } : [];
    });
    return { authUrl: login.authUrl, user: trustee, adminProject, clusters, problem: tenants.problem };
  },

  "Keystone.Remove": (_, { controller, actor }) => controller.tenants.remove(actor),
};
