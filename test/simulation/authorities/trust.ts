/** Whatever any machine presents, every running service trusts. A service trusts what it read as it started or reloaded. */

/** For each service, the profiles whose files it reads. */
const profilesOf = {
  etcd: ["member"],
  "kube-apiserver": ["apiserver", "apiserver-client", "etcd-client", "front-proxy-client"],
  "kube-controller-manager": ["kube-controller-manager"],
  "kube-scheduler": ["kube-scheduler"],
  "keelson-token-webhook": ["loopback"],
  kubelet: ["kubelet"],
  "keelson-api-proxy": ["kubelet"],
  "keelson-docker-api": ["api"],
};
/** etcd reads its certificate for each connection, and a worker's proxy presents none. */
const keepsNoCertificate = ["etcd", "keelson-api-proxy"];

export const issuerOf = (certificate) => JSON.parse(certificate.split("\n")[2]).issuer;
const kindOf = (authority) => authority.split(" ")[1];

function pathsOf(files, profile) {
  const path = [...files.keys()].find(
    (each) => each.startsWith("/etc/keelson/pki/") && each.endsWith(`/${profile}.pem`),
  );
  return { path, caPath: path.replace(/pem$/, "ca.pem") };
}

/** Returns each issuer that is in use, and what each service trusts. */
export function trustIn(world) {
  const presented = new Set();
  const trusting = [];
  for (const machine of world.machines.values()) {
    for (const [service, profiles] of Object.entries(profilesOf)) {
      const files = machine.runs(service) && machine.system.systemd.running(service).files;
      for (const profile of files ? profiles : []) {
        const { path, caPath } = pathsOf(files, profile);
        presented.add(issuerOf(machine.system.read(path)));
        if (!keepsNoCertificate.includes(service)) presented.add(issuerOf(files.get(path)));
        trusting.push({ who: `${service} on ${machine.name}`, bundle: files.get(caPath) });
      }
    }
  }
  return { presented: [...presented], trusting };
}

export function checkTrust(world, others = []) {
  const { presented, trusting } = trustIn(world);
  for (const { who, bundle } of [...trusting, ...others]) {
    const stranger = presented.find((issuer) => kindOf(issuer) === kindOf(bundle) && !bundle.includes(issuer));
    if (stranger) world.violate(`${who} does not trust ${stranger.trim()}`);
  }
}
