/** A login to a cloud: its token, renewed as needed, its catalog, and calls that carry both. */
import * as z from "zod";
import { fetchOutside } from "../../artifacts/http.ts";
import { errnoOf, KeelsonError, messageOf } from "../../basics/errors.ts";
import { decodeJson } from "../../interfaces/encoding.ts";
import type { CloudLogin } from "../../spec/cloud-login.ts";
import { backoff, type Clock, pause, systemClock } from "../../system/clock.ts";
import { Mutex } from "../../system/concurrency.ts";

const tries = 4;
const renewalMargin = 300_000;
const endpointSchema = z.object({
  interface: z.string(),
  url: z.string(),
  region_id: z.string().nullish(),
  region: z.string().nullish(),
});
const tokenSchema = z.object({
  token: z.object({
    issued_at: z.string(),
    expires_at: z.string(),
    project: z.object({ id: z.string(), name: z.string() }),
    catalog: z.array(z.object({ type: z.string(), endpoints: z.array(endpointSchema) })),
  }),
});

type Token = z.output<typeof tokenSchema>["token"] & { readonly id: string; readonly renewAt: number };

export interface Answer {
  readonly status: number;
  readonly body: unknown;
}

export interface Call {
  readonly method: "GET" | "POST" | "PUT" | "DELETE";
  readonly url: string;
  readonly body?: object;
  /**
   * Sending it twice does no harm. Any other call is made once, and its caller looks before it tries again. It is also
   * made with a new token, since Heat does all the work of a change with the caller's.
   */
  readonly repeatable: boolean;
}

/** A service's refusal of a request, with the HTTP status that it gave. */
export class CloudRefusal extends KeelsonError {
  constructor(
    service: string,
    readonly answer: Answer,
  ) {
    super("refused", `${service} answered ${answer.status}: ${complaintIn(answer.body) || "no reason given"}`);
  }
}

/**
 * What a service said was wrong, without its traceback. Most wrap a `message` in one field: Keystone's and Heat's is
 * `error`, Neutron's is `NeutronError`, and Nova and Cinder name theirs for the kind of fault.
 */
export function complaintIn(body: unknown): string {
  const fields = z.record(z.string(), z.unknown()).safeParse(body).data ?? {};
  const wrapped = Object.values(fields).map(
    (field) => z.object({ message: z.string() }).safeParse(field).data?.message,
  );
  return (
    ([...wrapped, fields.faultstring, fields.explanation].find((text) => typeof text === "string") ?? "")
      .split("\nTraceback")[0]
      ?.replace(/\s+/g, " ")
      .trim()
      .replace(/\.$/, "")
      .slice(0, 600) ?? ""
  );
}

export class Keystone {
  private token?: Token;
  /** How many logins have been started, and which of those gave the token. */
  private readonly logins = { started: 0, held: 0 };
  private readonly renewal = new Mutex();

  constructor(
    readonly login: CloudLogin,
    private readonly clock: Clock = systemClock,
  ) {}

  get url(): string {
    return this.login.authUrl.replace(/(\/v3|\/v2\.0)?\/*$/, "/v3");
  }

  async project(signal: AbortSignal): Promise<Token["project"]> {
    return (await this.authenticate(signal)).project;
  }

  /** Returns nothing if the catalog has no such service for this region and interface. */
  async endpoint(type: string, signal: AbortSignal): Promise<{ url: string; region: string } | undefined> {
    const found = (await this.authenticate(signal)).catalog
      .filter((service) => service.type === type)
      .flatMap(({ endpoints }) => endpoints.filter((each) => each.interface === this.login.interface))
      .map(({ url, region_id, region }) => ({ url: url.replace(/\/+$/, ""), region: region_id ?? region ?? "" }))
      .filter(({ region }) => region === (this.login.region ?? region));
    const regions = [...new Set(found.map(({ region }) => region))];
    if (regions.length > 1)
      throw new KeelsonError(
        "refused",
        `the cloud has several regions: ${regions.join(", ")}`,
        "Name one, as region_name or OS_REGION_NAME.",
      );
    return found[0];
  }

  /** A token may be revoked before its time, so a 401 brings one new login. */
  async call(service: string, call: Call, signal: AbortSignal): Promise<Answer> {
    const token = await this.authenticate(signal, !call.repeatable);
    const answer = await this.send(service, call, signal, token.id);
    if (answer.status !== 401) return answer;
    if (this.token === token) this.token = undefined;
    return this.send(service, call, signal, (await this.authenticate(signal)).id);
  }

  /** Callers that ask `afresh` at the same time share one login. */
  private authenticate(signal: AbortSignal, afresh = false): Promise<Token> {
    const { logins } = this;
    const oldest = afresh ? logins.started + 1 : 0;
    return this.renewal.run(async () => {
      if (this.token && logins.held >= oldest && this.clock.now() < this.token.renewAt) return this.token;
      logins.started++;
      this.token = await this.requestToken(signal);
      logins.held = logins.started;
      return this.token;
    });
  }

  private async requestToken(signal: AbortSignal): Promise<Token> {
    const { identity } = this.login;
    const auth =
      "credential" in identity
        ? { identity: { methods: ["application_credential"], application_credential: identity.credential } }
        : {
            identity: { methods: ["password"], password: { user: identity.user } },
            scope: "trust" in identity ? { "OS-TRUST:trust": identity.trust } : { project: identity.project },
          };
    const call = { method: "POST", url: `${this.url}/auth/tokens`, body: { auth }, repeatable: true } as const;
    const { status, body, subject } = await this.send("Keystone", call, signal);
    const token = tokenSchema.safeParse(body).data?.token;
    if (token && subject) {
      // Renewal goes by the token's lifetime and not its expiry, so that the cloud's clock need not agree with this one.
      const life = Date.parse(token.expires_at) - Date.parse(token.issued_at);
      return { ...token, id: subject, renewAt: this.clock.now() + Math.max(life / 2, life - renewalMargin) };
    }
    const replace = "`keelson up` or `keelson set-cloud` then stores the new ones.";
    if ("credential" in identity && (status === 401 || (status === 404 && complaintIn(body).includes("redential")))) {
      const message = `Keystone refused the application credential ${identity.credential.id ?? identity.credential.name}`;
      throw new KeelsonError("refused", message, `Check its id and secret, and that it has not expired. ${replace}`);
    }
    if ("trust" in identity && [401, 403, 404].includes(status)) {
      throw new KeelsonError(
        "refused",
        `Keystone refused the cluster's trust ${identity.trust.id}`,
        "If its user has left the project or lost a role, a member can give it a new one with `openstack coe credential rotate`. If the controller's password has changed, its owner must run `keelson keystone set`.",
      );
    }
    if ("project" in identity && status === 401) {
      const { user, project } = identity;
      const message = `Keystone refused the password of ${user.name ?? user.id} for the project ${project.name ?? project.id}`;
      throw new KeelsonError("refused", message, `Check the user, password, project and domains. ${replace}`);
    }
    throw new KeelsonError(
      "refused",
      `${this.url} answered ${status} and gave no token`,
      "Check that auth_url is Keystone's, with version 3.",
    );
  }

  private async send(
    service: string,
    call: Call,
    signal: AbortSignal,
    token?: string,
  ): Promise<Answer & { subject: string | null }> {
    const headers = {
      accept: "application/json",
      "content-type": "application/json",
      ...(token && { "x-auth-token": token }),
    };
    const where = `${service} at ${new URL(call.url).origin}`;
    for (let failures = 1; ; failures++) {
      let trouble: string;
      try {
        // A redirect is not followed, as it would take the token or the password along.
        const init = {
          method: call.method,
          headers,
          body: call.body && JSON.stringify(call.body),
          redirect: "manual",
        } as const;
        const response = await fetchOutside(
          call.url,
          { ...init, signal: AbortSignal.any([signal, AbortSignal.timeout(call.method === "GET" ? 30_000 : 120_000)]) },
          this.login,
        );
        const answer = {
          status: response.status,
          body: decodeJson(await response.text()),
          subject: response.headers.get("x-subject-token"),
        };
        if (answer.status < 500 && answer.status !== 429) return answer;
        trouble = [`answered ${answer.status}`, complaintIn(answer.body)].filter(Boolean).join(": ");
      } catch (error) {
        signal.throwIfAborted();
        const cause = error instanceof Error && error.cause ? error.cause : error;
        if (/CERT|SIGNATURE/.test(errnoOf(cause) ?? ""))
          throw new KeelsonError(
            "refused",
            `the certificate of ${where} is not trusted (${messageOf(cause)})`,
            "Name its authority, as cacert or OS_CACERT.",
          );
        trouble = `cannot be reached (${messageOf(cause) || errnoOf(cause)})`;
      }
      if (!call.repeatable || failures >= tries)
        throw new KeelsonError(
          "unavailable",
          `${where} ${trouble}`,
          "The fault is in the cloud's API, and running machines do not depend on that.",
        );
      await pause(this.clock, backoff(failures, 500, 4000), signal);
    }
  }
}
