/** Every HTTP route that the controller serves. */
import type { Api, Route } from "../http/route.ts";
import { magnumApi } from "../magnum/api.ts";
import { dashboardApi } from "./dashboard.ts";
import { keelsonApi } from "./keelson.ts";
import { ssoApi } from "./sso.ts";

/** A URL belongs to the first of these that owns it. Keelson's own takes all that are left, so it comes last. */
const apis: readonly Api[] = [dashboardApi, ssoApi, magnumApi, keelsonApi];

export const routes: readonly (Route & { readonly api: Api })[] = apis.flatMap((api) =>
  api.routes.map((route) => ({ ...route, api })),
);

export const apiFor = (url: string): Api => apis.find((api) => api.owns(url)) ?? keelsonApi;
