/** Every RPC method: who may call it, its parameters and its result. The server and the clients both follow this. */

import type * as z from "zod";
import { agentMethods } from "./agent-methods.ts";
import { backupMethods } from "./backup-methods.ts";
import { clusterMethods } from "./cluster-methods.ts";
import { credentialMethods } from "./credential-methods.ts";
import { jujuMethods } from "./juju-methods.ts";
import { provisionerMethods } from "./provisioner-methods.ts";
import { secretMethods } from "./secret-methods.ts";
import { sessionMethods } from "./session-methods.ts";
import { keystoneMethods, ssoMethods } from "./sso-methods.ts";
import { userMethods } from "./user-methods.ts";

export const methods = {
  ...sessionMethods,
  ...clusterMethods,
  ...backupMethods,
  ...userMethods,
  ...ssoMethods,
  ...keystoneMethods,
  ...credentialMethods,
  ...secretMethods,
  ...provisionerMethods,
  ...jujuMethods,
  ...agentMethods,
} as const;

export type Methods = typeof methods;
export type MethodName = keyof Methods;

type DeepReadonly<T> = T extends object ? { readonly [K in keyof T]: DeepReadonly<T[K]> } : T;
export type ParamsOf<M extends MethodName> = DeepReadonly<z.input<Methods[M]["params"]>>;
export type ResultOf<M extends MethodName> = NonNullable<Methods[M]["result"]>;
