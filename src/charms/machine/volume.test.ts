import { expect, test } from "vitest";
import { NotReady } from "../../sdk/index.ts";
import { mountVolume } from "./volume.ts";

async function mount(probed, disks = ["virtio-0123456789-0123456789"]) {
  const done = [];
  const host = {
    volume: "0123456789-0123456789-rest",
    list: () => disks,
    package: async () => undefined,
    service: async () => done.push("mount"),
    async run([program]) {
      if (program.startsWith("mkfs")) done.push("format");
      return { code: 1, stdout: "", stderr: "", ...(program === "blkid" && probed) };
    },
  };
  await mountVolume({ host, log: { event: () => undefined } }).catch((error) =>
    done.push(error instanceof NotReady ? error.status.kind : error),
  );
  return done;
}

test("only a volume that is known to be blank is formatted", async () => {
  expect(await mount({ code: 2 })).toEqual(["format", "mount"]);
  expect(await mount({ code: 0, stdout: "TYPE=xfs\n" })).toEqual(["mount"]);
  expect(await mount({ code: 0, stdout: "PTTYPE=gpt\n" })).toEqual(["blocked"]);
  expect(await mount({ code: 2, stderr: "Input/output error" })).toEqual(["blocked"]);
  expect(await mount({ code: 2 }, ["virtio-another"])).toEqual(["waiting"]);
});
