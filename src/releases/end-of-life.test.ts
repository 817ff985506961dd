import { expect, test } from "vitest";
import { endOfLifeWarning } from "./end-of-life.ts";

test.each([
  ["1.35.4", "2026-12-29T23:59:59Z", undefined],
  [
    "1.35.4",
    "2026-12-30T00:00:00Z",
    "Kubernetes 1.35 reaches its end of life on 2027-02-28. `keelson versions demo` shows the way up.",
  ],
  ["1.35.4", "2027-02-28T23:59:59Z", expect.stringContaining("reaches its end of life")],
  ["1.35.4", "2027-03-01T00:00:00Z", expect.stringContaining("reached its end of life on 2027-02-28, and gets no")],
  ["1.37.2", "2028-01-01T00:00:00Z", expect.stringContaining("A newer Keelson has newer releases.")],
  ["1.29.5", "2026-12-30T00:00:00Z", expect.stringContaining('Set `version: "1.30"`')],
  ["1.28.5", "2026-12-30T00:00:00Z", expect.stringContaining("with an earlier Keelson")],
])("the warning for %s at %s", (version, time, warning) => {
  expect(endOfLifeWarning("demo", version, Date.parse(time))).toEqual(warning);
});
