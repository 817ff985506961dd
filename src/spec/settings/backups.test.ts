import fc from "fast-check";
import { expect, test } from "vitest";
import { KeelsonError } from "../../basics/errors.ts";
import { checkWithEngine } from "../../engines/index.ts";
import { accessNeeded } from "../../model/access/access.ts";
import { parseClusterFile, parseSpec } from "../cluster-file.ts";
import { withoutSecrets } from "../policy/secrets.ts";
import { nextOnSchedule } from "./backups.ts";

function read(reference) {
  if (reference.env === "UNSET") throw new KeelsonError("invalid", "the variable is not set");
  return `value-of-${reference.env}`;
}

function parse(fields, more = "") {
  const lines = Object.entries({ to: "s3://ops/prod", passphrase: "{env: PASS}", ...fields })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `  ${name}: ${value}\n`);
  const file = `name: demo\nnodeGroups: {control: {role: control-plane}}\nbackups:\n${lines.join("")}${more}`;
  return parseClusterFile(Buffer.from(file), "f.yaml", checkWithEngine, read);
}

test("a bucket with no credentials takes the usual variables, as references that no reader sees through", () => {
  const spec = parse({});
  expect(spec.backups).toMatchObject({ keep: 14, s3: { secretAccessKey: "value-of-AWS_SECRET_ACCESS_KEY" } });
  expect(withoutSecrets(spec).backups.s3.accessKeyId).toEqual({ env: "AWS_ACCESS_KEY_ID" });
  expect(parseSpec(JSON.parse(JSON.stringify(spec)), checkWithEngine)).toEqual(spec);
  expect(parse({ to: "/var/backups" }).backups.s3).toBeUndefined();
});

test.each([
  [{ schedule: "every day" }, /^f.yaml:6:13 {2}backups.schedule: "every day" is not a cron schedule/],
  [{ schedule: '"61 * * * *"' }, /:6:13 .*Invalid value for minute: 61/],
  [{ schedule: '"* * * * * *"' }, /:6:13 .*not a cron schedule/],
  [{ schedule: "2027-01-01T00:00:00" }, /:6:13 .*not a cron schedule/],
  [{ schedule: "0 0 30 2 *" }, /:6:13 .*never comes/],
  [{ keep: 0 }, /:6:9 .*from 1 to/],
  [{ to: "backups" }, /^f.yaml:4:7 {2}backups.to: .*full path of a folder/],
  [{ to: "s3://ops/../other" }, /:4:7 .*not an S3 address/],
  [{ to: "s3://key:hunter2@ops" }, /^(?!.*hunter2).*:4:7 .*not an S3 address/],
  [{ to: "https://s3.example/ops" }, /:4:7 .*goes in `s3.endpoint`/],
  [{ to: undefined }, /backups.to: is missing/],
  [{ passphrase: undefined }, /backups.passphrase: is missing/],
  [{ passphrase: "{env: UNSET}" }, /:5:15 .*not set/],
  [{ s3: "{endpoint: s3.example}" }, /:6:18 .*not a URL/],
  [{ s3: "{accessKeyId: id}" }, /:6:\d+ .*secretAccessKey: is missing/],
  [{ s3: "{ca: nonsense}" }, /:6:12 .*no PEM certificate/],
  [{ to: "/var/backups", s3: "{region: eu-west-1}" }, /:6:3 .*no use with a folder/],
])("%o is refused, with its line and nothing else", (fields, message) => {
  expect(() => parse(fields)).toThrow(message);
  expect(() => parse(fields)).toThrow(/^[^\n]*$/);
});

test("a swarm's volumes are refused", () => {
  expect(() => parse({ volumes: true }, "engine: swarm")).toThrow(/:6:12 .*not Docker's volumes/);
});

test("a schedule is in UTC, and one that is taken always has a next time", () => {
  expect(nextOnSchedule("0 */6 * * *", Date.parse("2026-07-01T06:00:00Z"))).toBe(Date.parse("2026-07-01T12:00:00Z"));
  const field = fc.constantFrom("*", "*", "*", "0", "1", "7", "31", "*/5", "1-5", "5-1", "1,2", "L", "MON", "-", "#");
  fc.assert(
    fc.property(fc.array(field, { minLength: 4, maxLength: 6 }), (fields) => {
      const schedule = fields.join(" ");
      try {
        parse({ schedule: JSON.stringify(schedule) });
      } catch (error) {
        return void expect(error.message).toMatch(/^f.yaml:6:13 /);
      }
      expect(nextOnSchedule(schedule, 1.8e12)).toBeGreaterThan(1.8e12);
    }),
    { seed: 1, numRuns: 100 },
  );
});

test("on SSH hosts an admin may choose a bucket, and only a superuser a folder", () => {
  const layout = (backups) => ({
    spec: { ...parse({}), provider: { type: "ssh" }, backups, origins: [] },
    placements: [],
  });
  const level = (before, after) => accessNeeded(layout(before), layout(after), []).level;
  const [bucket, folder] = [parse({}).backups, parse({ to: "/var/backups" }).backups];
  expect([level(undefined, bucket), level(folder, { ...folder, keep: 2 }), level(folder, undefined)]).toEqual(
    Array(3).fill("admin"),
  );
  expect([level(undefined, folder), level(bucket, folder), level(folder, { ...folder, to: "/etc" })]).toEqual(
    Array(3).fill("superuser"),
  );
});
