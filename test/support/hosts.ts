/**
 * Hosts with a real sshd and systemd, which Keelson has not prepared. They are containers on a bridge with no default
 * route. All that they can reach here is an apt repository and an HTTP proxy.
 */
import { randomUUID } from "node:crypto";
import {
  createReadStream,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import { basename, dirname, join } from "node:path";
import { imagePath } from "../../src/providers/local/image.ts";
import { Runc, sweepCgroups } from "../../src/providers/local/runc.ts";
import { runtimeConfig } from "../../src/providers/local/runtime-config.ts";
import { cacheDirectory } from "../../src/system/home.ts";
import { hostImage, packageDirectory } from "./host-image.ts";
import { eventually, start, succeed } from "./site.ts";

export const bridge = "testlan";
export const gateway = "10.77.0.1";
export const proxyUrl = `http://${gateway}:3128`;
const batch = (lines, ...prefix) => succeed([...prefix, "ip", "-batch", "-"], { input: `${lines.join("\n")}\n` });

export async function newKey(path) {
  await succeed(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path]);
  return readFileSync(`${path}.pub`, "utf8");
}

/** systemd runs these only at a host's first boot, so a reboot changes their state. */
const firstBootUnits = ["journal-catalog-update", "sysusers", "update-done"];

export class TestHost {
  readonly directory;
  readonly id;
  address;
  hostKey;
  private disk;

  constructor(
    private readonly lan: Lan,
    readonly name,
    private readonly number,
  ) {
    this.directory = join(lan.directory, "hosts", `${number}`);
    this.id = `keelson-host-${basename(lan.directory).slice(-6)}-${number}`;
    this.address = `10.77.0.${number}`;
  }

  /** Its user has sudo with no password. */
  async create(user, authorizedKey) {
    for (const name of ["upper", "work", "root", "var"]) mkdirSync(join(this.directory, name), { recursive: true });
    symlinkSync(hostImage, join(this.directory, "lower"));
    // An overlay cannot hold a runtime's overlays, so /var/lib is a plain copy.
    await succeed(["cp", "-a", join(hostImage, "var/lib"), join(this.directory, "var")]);
    const inherited = (path) => readFileSync(join(hostImage, path), "utf8");
    const files = {
      "etc/hostname": `${this.name}\n`,
      "etc/hosts": `127.0.0.1 localhost ${this.name}\n`,
      "etc/machine-id": `${randomUUID().replaceAll("-", "")}\n`,
      "etc/passwd": `${inherited("etc/passwd")}${user}:*:1000:100::/:/bin/bash\n`,
      [`etc/sudoers.d/${user}`]: `${user} ALL=(ALL) NOPASSWD: ALL\n`,
      "etc/ssh/authorized": authorizedKey,
      "etc/ssh/sshd_config.d/test.conf":
        "AuthorizedKeysFile /etc/ssh/authorized\nHostKey /etc/ssh/test_key\nUsePAM no\n",
      "etc/apt/sources.list": `deb [trusted=yes] http://${gateway}:8080/ ./\n`,
    };
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(this.directory, "upper", path)), { recursive: true });
      writeFileSync(join(this.directory, "upper", path), content);
    }
    this.hostKey = await newKey(join(this.directory, "upper/etc/ssh/test_key"));
    writeFileSync(join(this.directory, "swaps"), "Filename Type Size Used Priority\n");
    const config = runtimeConfig(this.id, { hostname: this.name, blobs: "" });
    config.mounts = [
      ...config.mounts.filter(({ type }) => type !== "bind"),
      { destination: "/var/lib", type: "bind", source: "var/lib", options: ["bind", "rw"] },
      { destination: "/proc/swaps", type: "bind", source: "swaps", options: ["bind", "ro"] },
    ];
    // Loop devices, for volumes. It has a node for none but its own.
    config.linux.resources.devices.push({ allow: true, type: "b", major: 7, access: "rwm" });
    writeFileSync(join(this.directory, "config.json"), JSON.stringify(config));
  }

  async powerOn() {
    const link = `${bridge}-${this.number}`;
    const pid = await this.lan.runc.create(this.id, this.directory);
    const mac = `02:77:00:00:00:${this.number.toString(16).padStart(2, "0")}`;
    await batch([
      `link add ${link} mtu ${this.lan.mtu} type veth peer name eth0 address ${mac} mtu ${this.lan.mtu} netns ${pid}`,
      `link set ${link} master ${bridge} up`,
    ]);
    await batch(
      ["link set lo up", `address add ${this.address}/24 dev eth0`, "link set eth0 up"],
      "nsenter",
      `--target=${pid}`,
      "--net",
    );
    await this.lan.runc.start(this.id);
    await eventually(() => this.sh("systemctl is-active ssh"));
    if (this.disk) await this.attach(...this.disk);
  }

  /** Shows it one block device, as udev would. */
  async attach(device, name) {
    this.disk = [device, name];
    const numbers = readFileSync(`/sys/class/block/${basename(device)}/dev`, "utf8").trim();
    await this.sh(
      `mkdir -p /dev/disk/by-id; mknod /dev/vdb b ${numbers.replace(":", " ")}; ln -s ../../vdb /dev/disk/by-id/${name}`,
    );
  }

  async powerOff() {
    await this.lan.runc.delete(this.id);
    await sweepCgroups((name) => name === this.id);
    await start(["ip", "link", "delete", `${bridge}-${this.number}`]).ended;
  }

  /** As a new lease would. The SSH configuration follows, as DNS would. */
  async moveTo(address) {
    const old = this.address;
    this.address = address;
    writeFileSync(this.lan.knownHosts, `${address} ${this.hostKey}`, { flag: "a" });
    const config = readFileSync(this.lan.configFile, "utf8");
    writeFileSync(this.lan.configFile, config.replace(`HostName ${old}\n`, `HostName ${address}\n`));
    await this.sh(`ip address delete ${old}/24 dev eth0; ip address add ${address}/24 dev eth0`);
  }

  async reboot() {
    await this.powerOff();
    await this.powerOn();
  }

  /** As root, on its console. */
  async sh(script) {
    return (await succeed(["runc", "--root", this.lan.state, "exec", this.id, "sh", "-ec", script])).trim();
  }

  setSwap(on) {
    writeFileSync(
      join(this.directory, "swaps"),
      `Filename Type Size Used Priority\n${on ? "/dev/sda3 partition 1024 0 -2\n" : ""}`,
    );
  }

  /** All that Keelson could leave behind. Packages and their files are no part of it. */
  state() {
    return this.sh(String.raw`
      cat /var/lib/dpkg/info/*.list | sed -E 's,^/(lib|bin|sbin)(/|$),/usr/\1\2,' | sort -u >/dev/shm/packaged
      find /etc /opt /usr/libexec /usr/local /var/lib /var/log /run /tmp /root -maxdepth 4 2>/dev/null | sort | comm -23 - /dev/shm/packaged |
        grep -vE '^/(var/(lib|log)/(apt|dpkg|systemd|journal|ucf|sudo|haproxy|alternatives)|run/(systemd|log|sudo|sshd|haproxy|adduser|docker/|containerd/)|etc/(alternatives|networks|rc.\.d|ssl|ca-certificates|(passwd|shadow|group|gshadow)-))' || true
      echo "# units"; systemctl list-units --plain --no-legend --state=active,failed --type=service,socket | cut -d' ' -f1 |
        grep -vE '^systemd-(${firstBootUnits.join("|")})\.service$'
      echo "# enabled"; ls /etc/systemd/system /etc/systemd/system/*.wants; ls /run/systemd/system
      echo "# processes"; cat /proc/[0-9]*/comm 2>/dev/null | grep -vxE 'sshd|sshd-session|sshd-auth|sh|cat|grep|sort|sudo' | sort -u
      echo "# users"; grep -h ^etcd: /etc/passwd /etc/group || true
      echo "# mounts"; findmnt --raw --noheadings --output TARGET | sort
      echo "# network"; ls /sys/class/net; ip route; cat /proc/sys/net/ipv4/ip_forward
      echo "# cgroups"; find /sys/fs/cgroup -maxdepth 2 -name 'kubepods*' -o -name docker`);
  }

  rules() {
    return this.firewall("list ruleset");
  }

  /**
   * This runs outside the host, which may have no nft. It takes the machine image's nft, which is as new as the host's,
   * because an older one crashes on the sets that a newer one has made.
   */
  async firewall(script) {
    const { pid } = await this.lan.runc.state(this.id);
    const nft = ["chroot", imagePath(cacheDirectory()), "nft", "--stateless"];
    return succeed(["nsenter", `--target=${pid}`, "--net", ...nft, script]);
  }
}

export class Lan {
  readonly directory = mkdtempSync(join(process.env.KEELSON_TEST_ROOT, "lan-"));
  readonly state = join(this.directory, "runc");
  readonly runc = new Runc(this.state);
  readonly hosts = new Map<string, TestHost>();
  readonly identityFile = join(this.directory, "id_ed25519");
  readonly knownHosts = join(this.directory, "known_hosts");
  readonly configFile = join(this.directory, "ssh_config");
  /** What the proxy was asked for. */
  readonly proxied = [];
  /** With this set, packages are served only through the proxy. */
  proxyOnly = false;
  /** Which packages the repository has, by the names in `host-image.ts`. */
  offer = "kubernetes";
  private servers = [];

  constructor(readonly mtu = 1500) {}

  async open() {
    await newKey(this.identityFile);
    await batch([
      `link add ${bridge} address 02:77:00:00:00:01 mtu ${this.mtu} type bridge`,
      `address add ${gateway}/24 dev ${bridge}`,
      `link set ${bridge} up`,
    ]);
    await this.firewall(`table ip ${bridge} {
      set hidden { type ipv4_addr; }
      chain input { type filter hook input priority 0; iifname ${bridge} ct state new tcp dport != { 3128, 8080 } reject; }
      chain output { type filter hook output priority -150; ip daddr @hidden tcp dport 22 reject; }
    }`);
    const serve = (request, response) => {
      const path = join(packageDirectory(this.offer), basename(request.url));
      if (existsSync(path)) createReadStream(path).pipe(response);
      else response.writeHead(404).end();
    };
    const repository = createServer((request, response) =>
      this.proxyOnly ? response.writeHead(403).end() : serve(request, response),
    );
    // It stands in for the outside: it serves the packages, and refuses everything else.
    const proxy = createServer((request, response) => {
      this.proxied.push(request.url);
      serve(request, response);
    }).on("connect", (request, socket) => {
      this.proxied.push(request.url);
      socket.on("error", () => undefined).end("HTTP/1.1 403 Forbidden\r\n\r\n");
    });
    this.servers = [repository.listen(8080, gateway), proxy.listen(3128, gateway)];
    writeFileSync(this.knownHosts, "");
    writeFileSync(
      this.configFile,
      `UserKnownHostsFile ${this.knownHosts}\nIdentityFile ${this.identityFile}\nUser ops\n`,
    );
    return this;
  }

  /** It gets an alias in the SSH configuration. One behind a jump host cannot be reached from here on port 22. */
  async add(name, { behind = undefined, Kind = TestHost } = {}) {
    const authorizedKey = readFileSync(`${this.identityFile}.pub`, "utf8");
    const host = await this.boot(name, 10 + this.hosts.size, "ops", authorizedKey, Kind);
    writeFileSync(this.knownHosts, `${host.address} ${host.hostKey}`, { flag: "a" });
    writeFileSync(
      this.configFile,
      `Host ${name}\n  HostName ${host.address}\n${behind ? `  ProxyJump ${behind}\n` : ""}`,
      { flag: "a" },
    );
    if (behind) await this.firewall(`add element ip ${bridge} hidden { ${host.address} }`);
    return host;
  }

  async boot(name, number, user, authorizedKey, Kind = TestHost) {
    const host = new Kind(this, name, number);
    this.hosts.set(host.id, host);
    await host.create(user, authorizedKey);
    await host.powerOn();
    return host;
  }

  async remove(host) {
    await host.powerOff();
    this.hosts.delete(host.id);
    rmSync(host.directory, { recursive: true, force: true });
  }

  firewall(script) {
    return succeed(["nft", "--file", "-"], { input: `${script}\n` });
  }

  async close() {
    for (const server of this.servers) server.close().closeAllConnections();
    for (const host of this.hosts.values()) await host.powerOff();
    await start(["ip", "link", "delete", bridge]).ended;
    await start(["nft", "delete", "table", "ip", bridge]).ended;
    rmSync(this.directory, { recursive: true, force: true });
  }
}
