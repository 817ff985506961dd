/** The certificate that a port presents, asked from the machine itself, with its etcd identity where it has one. */
export function servedCertificate(cluster, machine, address, port) {
  const script = `
    const path = "/etc/keelson/pki/etcd/member.pem";
    const identity = process.argv[2] === "2379" ? require("fs").readFileSync(path) : undefined;
    const options = { host: process.argv[1], port: process.argv[2], cert: identity, key: identity, rejectUnauthorized: false };
    require("tls").connect(options, function () { console.log(this.getPeerX509Certificate().toString()); this.destroy(); });`;
  return cluster.on(machine, "/opt/keelson/agent/node", "-e", script, address, `${port}`);
}
