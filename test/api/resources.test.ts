/** The command's upload of a charm's resource, to a real API server. */
import { mkdtempSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Blobs } from "../../src/artifacts/blobs.ts";
import { CharmBlobs } from "../../src/artifacts/charm-blobs.ts";
import { uploadResource } from "../../src/cli/input/resources.ts";
import { sha256 } from "../../src/system/digest.ts";
import { serve } from "./served.ts";

test("a file is sent only while the controller lacks it, and one that is asked for again is kept as long again", async () => {
  const directory = mkdtempSync(join(tmpdir(), "keelson-resources-"));
  const { controller, url, close } = await serve("1.0.0");
  onTestFinished(async () => {
    await close();
    rmSync(directory, { recursive: true });
  });
  const charms = new CharmBlobs(new Blobs(join(directory, "charms")));
  controller.deps.charms = charms;
  const uploads = vi.spyOn(charms, "addResource");
  const password = controller.logins.ownerPassword;
  const link = { credentials: { url, ca: controller.deps.gateway.ca, tag: "user-admin", password } };
  const send = (content) => {
    writeFileSync(join(directory, "site.tar"), content);
    return uploadResource(link, join(directory, "site.tar"));
  };

  expect(await send("first")).toEqual({ sha256: sha256("first"), size: 5 });
  const stored = charms.blobs.pathOf(sha256("first"));
  utimesSync(stored, 0, 0);
  expect(await send("first")).toEqual({ sha256: sha256("first"), size: 5 });
  expect([uploads.mock.calls.length, statSync(stored).mtimeMs > 0]).toEqual([1, true]);

  expect(await send("second")).toEqual({ sha256: sha256("second"), size: 6 });
  await charms.blobs.remove({ sha256: sha256("first"), size: 5 });
  await send("first");
  expect(uploads).toHaveBeenCalledTimes(3);
});
