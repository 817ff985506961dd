/** The cluster file's `backups`. Whoever chooses their place and passphrase can read all of the cluster's secrets. */
import { Cron } from "croner";
import type * as z from "zod";
import { messageOf } from "../../basics/errors.ts";
import { quote } from "../../basics/suggest.ts";
import { deferred, flag, integer, section, text } from "../fields.ts";
import { hints, mask, policies } from "../policy/policy.ts";
import { sizeOfText } from "./documents.ts";

/** Returns the first time after `after` that a schedule names, in UTC. It throws if that is not a schedule. */
export function nextOnSchedule(schedule: string, after: number): number | undefined {
  return new Cron(schedule, { utcOffset: 0, mode: "5-part" }).nextRun(new Date(after))?.getTime();
}

function scheduleProblem(schedule: string): string | undefined {
  const advice = 'Give minute, hour, day, month and weekday, as in "0 */6 * * *", or @hourly or @daily.';
  // The library would read a date as a schedule that comes once.
  if (schedule.length > 200 || !/^(@[a-z]+|([\w*?,/#-]+\s+){4}[\w*?,/#-]+)$/i.test(schedule.trim()))
    return `${quote(schedule)} is not a cron schedule. ${advice}`;
  try {
    if (nextOnSchedule(schedule, 0) === undefined) return `${quote(schedule)} names a day that never comes.`;
  } catch (error) {
    const reason = messageOf(error).replace(/^\w+: |\.$/g, "");
    return `${quote(schedule)} is not a cron schedule (${reason}). ${advice}`;
  }
}

export interface S3Address {
  readonly bucket: string;
  /** It has no slash at either end, and is empty for the whole bucket. */
  readonly path: string;
}

/** A path is held to the characters that every S3 server signs in the same way. */
export function parseS3Address(address: string): S3Address | undefined {
  const [, bucket, path = ""] = /^s3:\/\/([a-z0-9][a-z0-9._-]{1,61}[a-z0-9])((?:\/[\w.=-]+)*)\/?$/.exec(address) ?? [];
  const isPlain = address.length <= 800 && !path.split("/").some((part) => part === "." || part === "..");
  return bucket && isPlain ? { bucket, path: path.slice(1) } : undefined;
}

export const s3AddressRule = "Write s3://bucket or s3://bucket/path, with letters, digits and . _ = - in the path.";

export const isFolder = (to: string): boolean => to.startsWith("/");

/** It quotes no URL, which may hold a password. */
function destinationProblem(to: string): string | undefined {
  if (/^s3:/i.test(to)) return parseS3Address(to) ? undefined : `is not an S3 address. ${s3AddressRule}`;
  if (to.includes("://")) return "is not s3://bucket/path or a folder. An S3 server's own URL goes in `s3.endpoint`.";
  if (!isFolder(to) || to.length > 1000 || /\p{Cc}/u.test(to))
    return `${quote(to)} is not s3://bucket/path, or the full path of a folder on the controller's machine.`;
}

export function endpointProblem(url: string): string | undefined {
  if (!/^https?:\/\/[^/@?#\s]+(\/[\w.~-]+)*\/?$/.test(url) || !URL.canParse(url))
    return "is not a URL such as https://s3.example:9000, with no login in it.";
}

export function regionProblem(region: string): string | undefined {
  if (!/^[a-z0-9][\w-]{0,62}$/i.test(region)) return `${quote(region)} is not a region, such as eu-west-1.`;
}

export function credentialProblem(value: string): string | undefined {
  if (!/^[!-~]{1,8192}$/.test(value)) return "cannot be empty, or hold a space, a line break or anything but ASCII.";
}

function secret(description: string, problemOf = credentialProblem): z.ZodOptional<z.ZodString> {
  return text(problemOf)
    .optional()
    .describe(description)
    .register(policies, { access: "admin", fixed: false, secret: true })
    .register(hints, { summary: (value) => value && mask });
}

function s3() {
  return section({
    endpoint: text(endpointProblem)
      .optional()
      .describe("The URL of an S3 server. Default: Amazon's, in the region.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    region: text(regionProblem)
      .optional()
      .describe("The bucket's region. Default: us-east-1.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    pathStyle: flag()
      .optional()
      .describe("Put the bucket in the URL's path, and not in its host name. Default: true with an endpoint.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    ca: text((pem) => (pem.includes("-----BEGIN CERTIFICATE-----") ? undefined : "holds no PEM certificate."))
      .optional()
      .describe("PEM certificates to trust for the server, in place of the usual ones.")
      .register(policies, { access: "admin", fixed: false, secret: false })
      .register(hints, { document: "text", summary: sizeOfText }),
    accessKeyId: secret("Default: {env: AWS_ACCESS_KEY_ID}."),
    secretAccessKey: secret("Default: {env: AWS_SECRET_ACCESS_KEY}."),
    sessionToken: secret("The token of temporary credentials."),
  });
}

function backups() {
  return section({
    to: text(destinationProblem)
      .describe("s3://bucket/path, or a folder on the controller's machine, which only a superuser may name.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    passphrase: text((value) => (value === "" ? "cannot be empty." : undefined))
      .describe("Backups are encrypted with this, and cannot be restored without it.")
      .register(policies, { access: "admin", fixed: false, secret: true })
      .register(hints, { summary: (value) => value && mask }),
    schedule: text(scheduleProblem)
      .default("0 */6 * * *")
      .describe("When to back up, as in cron, in UTC.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    keep: integer(1, 10_000)
      .default(14)
      .describe("How many good backups to keep. Older ones are deleted.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    volumes: flag()
      .optional()
      .describe("Also save the contents of local claims, and of charms' stores.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    s3: s3().optional().describe("How to reach the bucket.").register(hints, { itemized: true }),
  });
}

export const backupsSchema = deferred(backups)
  .optional()
  .describe("Encrypted backups on a schedule, to S3 or to a folder.")
  .register(hints, { itemized: true });

export type BackupSettings = z.output<ReturnType<typeof backups>>;
export type S3Settings = NonNullable<BackupSettings["s3"]>;

/** A file that names a bucket and no credentials means the usual variables, as though it had their references. */
export function withUsualCredentials(file: unknown): unknown {
  const { backups: given } = Object(file);
  const { to, s3: server } = Object(given);
  const isSection = !server || (typeof server === "object" && !Array.isArray(server));
  if (typeof to !== "string" || !parseS3Address(to) || !isSection) return file;
  if (server?.accessKeyId !== undefined || server?.secretAccessKey !== undefined) return file;
  const usual = { accessKeyId: { env: "AWS_ACCESS_KEY_ID" }, secretAccessKey: { env: "AWS_SECRET_ACCESS_KEY" } };
  return { ...Object(file), backups: { ...given, s3: { ...server, ...usual } } };
}

/** Makes the smallest cluster around `backups`, so that the controller's own are read and checked as a cluster's are. */
export const clusterAround = (backups: unknown): object => ({
  name: "controller",
  nodeGroups: { control: { role: "control-plane" } },
  backups: backups ?? {},
});
