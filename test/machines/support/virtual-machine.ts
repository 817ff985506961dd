/**
 * A host on the test hosts' LAN that boots a kernel of its own: Debian's user-mode Linux, which runs as a process here and
 * so needs no KVM. It has one processor, cgroup v2, AppArmor, and modules that are loaded only when something asks.
 */
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { contained } from "../../../src/system/processes/contained.ts";
import { shellLine } from "../../../src/system/processes/shell.ts";
import { hostImage } from "../../support/host-image.ts";
import { bridge, gateway, type Lan, newKey } from "../../support/hosts.ts";
import { eventually, start, succeed } from "../../support/site.ts";
import { guestDisk, guestKernel } from "./guest-image.ts";

/** How long anything may take that a real machine does in seconds. Each of a guest's system calls is a trap here. */
export const patience = 900_000;

/**
 * The kernel's /proc/cpuinfo has no clock speed, without which the kubelet exits. It does quote the host name that the
 * kernel was started under, so in a namespace of its own that name states one.
 */
const stateClockSpeed = "echo 'cpu MHz : 2000.000' >/proc/sys/kernel/hostname";
/** The kernel needs Debian 13's C library, so it is shown the test hosts' libraries here. */
const libraries = "/usr/lib/x86_64-linux-gnu";

/** A guest runs twice as fast when its kernel and its processes share one processor. Guests take those in turn. */
function processorFor(number) {
  const [, list] = /^Cpus_allowed_list:\s*(.*)$/m.exec(readFileSync("/proc/self/status", "utf8"));
  const processors = list.split(",").flatMap((range) => {
    const [first, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
  return processors[number % processors.length];
}

export class VirtualMachine {
  readonly directory;
  readonly id;
  readonly address;
  hostKey;
  /** Directories of this machine that the guest can read under /mnt, by their names there. */
  protected readonly shared = {};
  private readonly tap;
  private kernel;

  constructor(
    private readonly lan: Lan,
    readonly name,
    private readonly number,
  ) {
    this.directory = join(lan.directory, "hosts", `${number}`);
    this.id = `guest-${number}`;
    this.address = `10.77.0.${number}`;
    this.tap = `${bridge}-${number}`;
  }

  /** Its user has sudo with no password. */
  async create(user, authorizedKey) {
    const files = {
      "etc/hostname": `${this.name}\n`,
      "etc/hosts": `127.0.0.1 localhost ${this.name}\n`,
      "etc/machine-id": `${randomUUID().replaceAll("-", "")}\n`,
      "etc/fstab": "/dev/ubda / ext4 defaults 0 0\nshared /mnt hostfs ro 0 0\n",
      "etc/sysusers.d/test.conf": `u ${user} 1000 - / /bin/bash\n`,
      [`etc/sudoers.d/${user}`]: `${user} ALL=(ALL) NOPASSWD: ALL\n`,
      "etc/ssh/authorized": authorizedKey,
      "etc/ssh/sshd_config.d/test.conf": "AuthorizedKeysFile /etc/ssh/authorized\nHostKey /etc/ssh/test_key\n",
      "etc/apt/sources.list": `deb [trusted=yes] http://${gateway}:8080/ ./\n`,
      "etc/systemd/network/lan.network": `[Match]\nName=vec0\n\n[Network]\nAddress=${this.address}/24\n`,
    };
    const seed = join(this.directory, "seed");
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(seed, path)), { recursive: true });
      writeFileSync(join(seed, path), content, { mode: 0o644 });
    }
    this.hostKey = await newKey(join(seed, "etc/ssh/test_key"));
    writeFileSync(join(this.directory, "known_hosts"), `${this.address} ${this.hostKey}`);
    await succeed(["cp", "--sparse=always", guestDisk, join(this.directory, "disk")]);
    const writes = [...Object.keys(files), "etc/ssh/test_key"].map(
      (path) => `rm /${path}\nwrite seed/${path} /${path}\n`,
    );
    await succeed(["debugfs", "-w", "-f", "-", "disk"], {
      cwd: this.directory,
      input: `mkdir /etc/sysusers.d\n${writes.join("")}`,
    });
  }

  async powerOn() {
    await succeed(["ip", "tuntap", "add", this.tap, "mode", "tap"]);
    await succeed(["ip", "link", "set", this.tap, "master", bridge, "up"]);
    const mac = `02:77:00:00:00:${this.number.toString(16).padStart(2, "0")}`;
    const kernel = [
      "taskset",
      "--cpu-list",
      `${processorFor(this.number)}`,
      guestKernel,
      "mem=3G",
      "ubd0=disk",
      "root=/dev/ubda",
      "rw",
      "security=apparmor",
      // This kernel corrupts its page tables when a process maps an io_uring, as Node.js does.
      "sysctl.kernel.io_uring_disabled=2",
      `vec0:transport=tap,ifname=${this.tap},mac=${mac},gro=1`,
      `hostfs=${join(this.directory, "shared")}`,
      "con=null",
      "con0=null,fd:1",
      "ssl=null",
      "uml_dir=.",
      "noreboot",
    ];
    const script = [
      stateClockSpeed,
      "mkdir -p shared",
      ...Object.entries(this.shared).map(([name, path]) =>
        shellLine(["mount", "--mkdir", "--bind", "--read-only", path, `shared/${name}`]),
      ),
      shellLine(["mount", "--bind", "--read-only", join(hostImage, libraries), libraries]),
      // A kernel that restarts itself keeps the tap open, and then cannot open it. So it exits, and is started afresh.
      `while ${shellLine(kernel)}; do :; done`,
    ];
    const console = openSync(join(this.directory, "console.log"), "a");
    const [program, ...args] = [...contained, "--uts", "sh", "-ec", script.join("\n")];
    // The kernel signals its whole process group when it halts.
    this.kernel = spawn(program, args, { cwd: this.directory, detached: true, stdio: ["ignore", console, console] });
    closeSync(console);
    await this.booted();
  }

  /** Cuts its power. */
  async powerOff() {
    if (this.kernel?.kill("SIGKILL")) await once(this.kernel, "exit");
    await start(["ssh", "-F/dev/null", "-Sssh", "-Oexit", this.address], { cwd: this.directory }).ended;
    await start(["ip", "link", "delete", this.tap]).ended;
  }

  /** As its administrator would: systemd stops everything, and the kernel starts again. */
  async reboot() {
    const bootId = () => this.sh("cat /proc/sys/kernel/random/boot_id");
    const before = await bootId();
    await this.sh("systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot");
    await eventually(async () => expect(await bootId()).not.toBe(before), patience);
    await this.booted();
  }

  /** As root, over an SSH connection that the commands share. */
  async sh(script, input = "") {
    const options = {
      IdentityFile: this.lan.identityFile,
      UserKnownHostsFile: "known_hosts",
      BatchMode: "yes",
      ConnectTimeout: 30,
      ServerAliveInterval: 10,
      ServerAliveCountMax: 12,
      ControlMaster: "auto",
      ControlPath: "ssh",
      ControlPersist: 60,
    };
    const flags = Object.entries(options).map(([name, value]) => `-o${name}=${value}`);
    const command = ["ssh", "-F/dev/null", ...flags, `root@${this.address}`, shellLine(["sh", "-ec", script])];
    return (await succeed(command, { cwd: this.directory, input })).trim();
  }

  /** Stops root's slice, as systemd does a while after the last logout. */
  async endLogins() {
    const invocation = () => this.sh("systemctl show --value --property=InvocationID user-0.slice");
    const before = await invocation();
    await this.sh("systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl stop user-0.slice");
    await eventually(async () => expect(await invocation()).not.toBe(before), patience);
  }

  async modules() {
    return (await this.sh("cut -d' ' -f1 /proc/modules")).split("\n");
  }

  private async booted() {
    try {
      await eventually(
        () => this.kernel.exitCode !== null || this.sh("systemctl is-active multi-user.target"),
        patience,
      );
      expect(this.kernel.exitCode).toBeNull();
    } catch (cause) {
      const said = readFileSync(join(this.directory, "console.log"), "utf8").slice(-4000);
      throw new Error(`${this.name} did not boot. Its console ends with:\n${said}`, { cause });
    }
  }
}
