/** `keelson shell` on a real terminal, which util-linux's `script` makes. */
import { expect } from "vitest";
import { shellLine } from "../../src/system/processes/shell.ts";
import { eventually, type Site, start, succeed } from "./site.ts";

export async function openShell(site: Site, ...args) {
  const line = `stty rows 30 cols 100; tty; exec ${shellLine([...site.program, "shell", ...args])}`;
  const env = { ...process.env, KEELSON_HOME: site.home, TERM: "xterm-of-the-future", SHELL: "/bin/sh" };
  const command = ["script", "--quiet", "--return", "--command", line, "/dev/null"];
  const { child, output, ended } = start(command, { input: null, env });
  const shows = (text) => eventually(() => expect(output.stdout).toMatch(text), 30_000);
  await shows(/\/dev\/pts\/\d+/);
  const [device] = /\/dev\/pts\/\d+/.exec(output.stdout);
  return {
    ended,
    shows,
    type: (keys) => child.stdin.write(keys),
    resize: (rows, columns) => succeed(["stty", "-F", device, "rows", `${rows}`, "cols", `${columns}`]),
    hangUp: () => child.kill("SIGKILL"),
  };
}

/** Each answer is worked out by the shell, so that the echo of what was typed cannot pass for it. */
export async function expectShellWorks(site: Site, cluster, machine) {
  const shell = await openShell(site, cluster, machine);
  await shell.shows(/root@.*# /);
  shell.type('echo "$(id -un) has $(stty size) on $TERM, with $(echo $PATH | cut -d: -f1)"\r');
  await shell.shows("root has 30 100 on xterm-256color, with /opt/keelson/bin");

  await shell.resize(41, 133);
  shell.type('until [ "$(stty size)" = "41 133" ]; do sleep 0.1; done; echo resized $((1 + 1))\r');
  await shell.shows("resized 2");

  shell.type("sh -c 'echo asleep $((2 + 1)); exec sleep 1000'\r");
  await shell.shows("asleep 3");
  shell.type("\x03");
  await shell.shows(/\^C.*# /s);
  shell.type('echo "ended with $?"; exit 7\r');
  expect(await shell.ended).toMatchObject({ code: 7, stdout: expect.stringContaining("ended with 130") });

  const abandoned = await openShell(site, cluster, machine, "--", "sh", "-c", "echo begun; exec sleep 1001");
  await abandoned.shows("begun");
  abandoned.hangUp();
  const search = () => site.try("exec", cluster, machine, "--", "pgrep", "--full", "^sleep 1001");
  await eventually(async () => expect((await search()).code).toBe(1), 30_000);
}
