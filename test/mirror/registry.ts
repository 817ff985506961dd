/** Debian's `docker-registry`. It stands for every registry, by keeping an image under its whole name, host included. */
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { eventually, start, succeed } from "../support/site.ts";
import { makeOnce } from "./make-once.ts";
import { programPath, registryDirectory } from "./places.ts";

const program = programPath("docker-registry", "debian");

/** It is unpacked, not installed, as its package would start a registry on every address of this machine. */
export async function obtainRegistry() {
  await makeOnce(program, async (output) => {
    console.error("setup: unpacking docker-registry");
    const script = `
      apt-get -qq download docker-registry || { apt-get -qq update || true; apt-get -qq download docker-registry; }
      dpkg-deb --extract docker-registry*.deb package
      mv package/usr/bin/docker-registry "$1"`;
    await succeed(["sh", "-ec", script, "sh", output], { cwd: dirname(output) });
  });
}

const answers = (socket) =>
  new Promise((resolve, reject) => {
    const connection = connect(socket, () => resolve(connection.end())).on("error", reject);
  });

/** Returns the path of its socket, and a way to stop it. */
export async function startRegistry() {
  const directory = await mkdtemp(join(process.env.KEELSON_TEST_ROOT, "registry-"));
  const socket = join(directory, "socket");
  const config = {
    version: "0.1",
    log: { level: "error", accesslog: { disabled: true } },
    storage: { filesystem: { rootdirectory: registryDirectory } },
    http: { net: "unix", addr: socket, relativeurls: true },
  };
  await writeFile(join(directory, "config.yml"), JSON.stringify(config));
  const command = ["setpriv", "--pdeathsig=TERM", program, "serve", join(directory, "config.yml")];
  const { child, output, ended } = start(command);
  const stop = async () => {
    child.kill();
    await ended;
    await rm(directory, { recursive: true, force: true });
  };
  await eventually(() => answers(socket), 60_000).catch(async () => {
    await stop();
    throw new Error(`docker-registry did not start: ${output.stderr}`);
  });
  return { socket, stop };
}
