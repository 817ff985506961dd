import * as z from "zod";

const text = z.string().min(1).max(4096);
const named = z.object({ id: text.optional(), name: text.optional() });
const user = named.extend({ domain: named.optional(), password: text });

/** A login is all that it takes to use an OpenStack cloud. It is stored encrypted, and no machine is given it. */
export const cloudLoginSchema = z.object({
  authUrl: z.url({ protocol: /^https?$/ }),
  /** The credentials have the shape that Keystone takes. */
  identity: z.union([
    z.object({ user, project: named.extend({ domain: named.optional() }) }),
    // The user is the trustee, and acts for the trustor in the trust's project.
    z.object({ user, trust: z.object({ id: text }) }),
    z.object({
      credential: named.extend({ secret: text, user: named.extend({ domain: named.optional() }).optional() }),
    }),
  ]),
  region: text.optional(),
  interface: z.enum(["public", "internal", "admin"]),
  /** These PEM certificates are trusted in place of the usual authorities. */
  ca: z.string().max(1_000_000).optional(),
  verify: z.boolean(),
});

export type CloudLogin = z.output<typeof cloudLoginSchema>;

/** The controller's own user in the Keystone that it trusts. That user works only through trusts, and so has no project. */
export const serviceLoginSchema = cloudLoginSchema.omit({ identity: true }).extend({ user });

export type ServiceLogin = z.output<typeof serviceLoginSchema>;

/** Returns the part of a login that no report may contain. */
export function secretOfLogin({ identity }: CloudLogin): string {
  return "user" in identity ? identity.user.password : identity.credential.secret;
}

/** A cluster keeps its login in the memo of this name. */
export const cloudLoginMemo = "cloud-login";
