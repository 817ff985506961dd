/** Checks and faults for the etcd members of a real cluster. Each is made inside one of the test's own machines. */
import { expect } from "vitest";

const member = "/var/lib/etcd/data/member";
const overwrite = (file, skip) => `dd if=/dev/urandom of=${file} bs=4096 seek=${skip} count=4 conv=notrunc status=none`;

/** Shell lines for a machine whose etcd is stopped. */
export const spoil = {
  log: `for file in ${member}/wal/*.wal; do ${overwrite("$file", 0)}; done`,
  database: overwrite(`${member}/snap/db`, 0),
};

/** Drops the members' traffic in both directions, since a member that can dial out still replicates. */
export function cutOff(cluster, machine) {
  const drop = "tcp dport 2380 drop; tcp sport 2380 drop;";
  const chains = ["input", "output"].map((hook) => `chain ${hook} { type filter hook ${hook} priority 0; ${drop} };`);
  return cluster.on(machine, "nft", `table inet cut { ${chains.join(" ")} }`);
}

export const heal = (cluster, machine) => cluster.on(machine, "nft", "add table inet cut; delete table inet cut");

/** In hexadecimal, as JSON would round it. */
export async function memberIdOf(cluster, machine) {
  return (await cluster.on(machine, "etcdctl", "endpoint", "status")).split(", ")[1];
}

/** The member runs this version, and the cluster has followed. */
export async function expectEtcdOn(cluster, machine, version) {
  const [{ Status }] = JSON.parse(await cluster.on(machine, "etcdctl", "endpoint", "status", "--write-out=json"));
  const [, minor] = version.split(".");
  expect([Status.version, Status.storageVersion]).toEqual([version, minor >= 6 ? `3.${minor}.0` : undefined]);
}

/** etcd runs as its own user, who alone has its data, and who cannot read the API server's keys. */
export async function expectEtcdConfined(cluster, machine) {
  const script = `as_etcd() { setpriv --reuid=etcd --regid=etcd --clear-groups "$@"; }
    ps -o user= -p "$(systemctl show --value --property=MainPID etcd)"
    stat -c '%a %U:%G' /var/lib/etcd/data
    as_etcd find /etc/keelson /var/lib/etcd -type f -readable -exec grep -l 'PRIVATE KEY' {} + 2>/dev/null | grep -v ^/var/lib/etcd/data/`;
  const lines = (await cluster.on(machine, "sh", "-c", script)).split("\n");
  expect(lines).toEqual(["etcd", "700 etcd:etcd", "/etc/keelson/pki/etcd/member.pem"]);
}

export async function etcdUnitOn(cluster, machine) {
  const { applications } = await cluster.status();
  return applications.find(({ name }) => name === "etcd").units.find((unit) => unit.machine === machine);
}
