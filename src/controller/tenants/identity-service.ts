/** The calls to Keystone that serving its users takes. No other code is handed a user's token to send anywhere. */
import * as z from "zod";
import { fetchOutside } from "../../artifacts/http.ts";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { decodeJson } from "../../interfaces/encoding.ts";
import { complaintIn } from "../../providers/openstack/keystone.ts";
import type { ServiceLogin } from "../../spec/cloud-login.ts";

export interface Role {
  readonly id: string;
  readonly name: string;
}

/** Whom a valid token stands for. One that is unscoped, or for a domain or the system, has no project. */
export interface TokenHolder {
  readonly user: string;
  readonly project?: string;
  readonly roles: readonly Role[];
}

export interface TrustRequest {
  readonly trustor: string;
  readonly trustee: string;
  readonly project: string;
  readonly roles: readonly Role[];
  /** Keystone keeps this with the trust, so that one can be found whose id never arrived. */
  readonly mark: string;
}

/** The simulation has a fake of this. */
export interface IdentityService {
  /** Logs in as the service's user, and returns that user's id. */
  logIn(): Promise<string>;
  /** Returns nothing for a token that is unknown, has expired or was revoked. */
  validate(token: string): Promise<TokenHolder | undefined>;
  /** Returns the trust's id. `token` is the trustor's. */
  createTrust(token: string, request: TrustRequest): Promise<string>;
  findTrust(mark: string): Promise<string | undefined>;
  /** A trust gives no token once it is deleted, or its trustor is disabled or has lost one of its roles. */
  givesTokens(trust: string): Promise<boolean>;
  /** Only the trustor may delete a trust, so this returns false for one that gives no token in their name. */
  deleteTrust(trust: string): Promise<boolean>;
}

const patience = 20_000;
/** Ids become parts of names in the store and in certificates. */
const id = z.string().regex(/^[\w.-]{1,64}$/);
const tokenSchema = z.object({
  token: z.object({
    user: z.object({ id }),
    project: z.object({ id }).optional(),
    roles: z.array(z.object({ id: z.string(), name: z.string() })).default([]),
  }),
});
const trustSchema = z.object({ id, keelson_mark: z.unknown().optional() });

interface Answer {
  readonly status: number;
  readonly body: unknown;
  readonly token: string;
}

export class KeystoneIdentity implements IdentityService {
  constructor(private readonly login: ServiceLogin) {}

  async logIn(): Promise<string> {
    return (await this.ownToken()).user;
  }

  /** Any token may ask about itself, so the service's user needs no role for this. */
  async validate(token: string): Promise<TokenHolder | undefined> {
    const answer = await this.send("GET", "/auth/tokens?nocatalog", {
      "x-auth-token": token,
      "x-subject-token": token,
    });
    if (answer.status >= 400) return;
    const { user, project, roles } = this.read(answer, tokenSchema).token;
    return { user: user.id, project: project?.id, roles };
  }

  /** Heat makes a trust of its own for each stack. A trust's token can give it one only with both of these flags. */
  async createTrust(token: string, { trustor, trustee, project, roles, mark }: TrustRequest): Promise<string> {
    const trust = {
      trustor_user_id: trustor,
      trustee_user_id: trustee,
      project_id: project,
      roles: roles.map((role) => ({ id: role.id })),
      impersonation: true,
      allow_redelegation: true,
      keelson_mark: mark,
    };
    const answer = await this.send("POST", "/OS-TRUST/trusts", { "x-auth-token": token }, { trust });
    if (answer.status < 400) return this.read(answer, z.object({ trust: trustSchema })).trust.id;
    throw new KeelsonError(
      "refused",
      `Keystone would not make the trust with which the cluster is kept (${complaintIn(answer.body) || answer.status})`,
      "Log in with a password or single sign-on: an application credential cannot make a trust.",
    );
  }

  async findTrust(mark: string): Promise<string | undefined> {
    const { user, token } = await this.ownToken();
    const answer = await this.send("GET", `/OS-TRUST/trusts?trustee_user_id=${user}`, { "x-auth-token": token });
    const { trusts } = this.read(answer, z.object({ trusts: z.array(trustSchema) }));
    return trusts.find(({ keelson_mark }) => keelson_mark === mark)?.id;
  }

  async givesTokens(trust: string): Promise<boolean> {
    return (await this.tokenOf(trust)) !== undefined;
  }

  async deleteTrust(trust: string): Promise<boolean> {
    const token = await this.tokenOf(trust);
    if (!token) return false;
    return (await this.send("DELETE", `/OS-TRUST/trusts/${trust}`, { "x-auth-token": token })).status < 300;
  }

  private requestToken(scope: unknown): Promise<Answer> {
    const identity = { methods: ["password"], password: { user: this.login.user } };
    return this.send("POST", "/auth/tokens?nocatalog", {}, { auth: { identity, scope } });
  }

  private async ownToken(): Promise<{ user: string; token: string }> {
    const answer = await this.requestToken("unscoped");
    if (answer.status !== 401) return { user: this.read(answer, tokenSchema).token.user.id, token: answer.token };
    throw new KeelsonError(
      "unavailable",
      "Keystone refused the password of the controller's own user",
      "The controller's owner can store the right one with `keelson keystone set`.",
    );
  }

  private async tokenOf(trust: string): Promise<string | undefined> {
    const answer = await this.requestToken({ "OS-TRUST:trust": { id: trust } });
    if (answer.token) return answer.token;
    // A wrong password is refused in the same way, and says nothing about the trust.
    await this.ownToken();
  }

  private read<T>({ status, body }: Answer, schema: z.ZodType<T>): T {
    const { data } = schema.safeParse(body);
    if (data) return data;
    const hint = "The controller's auth_url must be Keystone's, with version 3.";
    throw new KeelsonError("unavailable", `Keystone answered ${status}, and not as expected`, hint);
  }

  /** A redirect is not followed, as it would take the token or the password along. */
  private async send(method: string, path: string, login: Record<string, string>, body?: object): Promise<Answer> {
    const url = this.login.authUrl.replace(/(\/v3|\/v2\.0)?\/*$/, "/v3") + path;
    const headers = { accept: "application/json", "content-type": "application/json", ...login };
    const signal = AbortSignal.timeout(patience);
    let trouble: string;
    try {
      const init = { method, headers, body: body && JSON.stringify(body), redirect: "manual", signal } as const;
      const response = await fetchOutside(url, init, this.login);
      const { status } = response;
      const content = decodeJson(await response.text());
      const token = response.headers.get("x-subject-token") ?? "";
      if (status < 500 && status !== 429) return { status, body: content, token };
      trouble = `answered ${status}`;
    } catch (error) {
      trouble = `cannot be reached (${messageOf(error instanceof Error && error.cause ? error.cause : error)})`;
    }
    throw new KeelsonError("unavailable", `Keystone ${trouble}`, "Try again later.");
  }
}
