/** Stands for the DNS outside a cluster: a server on one of a test's machines that gives every name one address. */
import type { AnyCluster } from "./any-cluster.ts";

export const outsideAddress = "192.0.2.77";

/** It takes the address to listen on as its argument. */
export const resolverProgram = `
  const socket = require("dgram").createSocket("udp4");
  socket.on("message", (query, from) => {
    const question = query.subarray(12, query.indexOf(0, 12) + 5);
    const header = Buffer.from([query[0], query[1], 0x81, 0x80, 0, 1, 0, 1, 0, 0, 0, 0]);
    const answer = Buffer.from([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 1, 0, 4, ${outsideAddress.split(".")}]);
    socket.send(Buffer.concat([header, question, answer]), from.port, from.address);
  });
  socket.bind(53, process.argv[1]);`;

/** Starts it at one of the machine's addresses, and makes that the machine's only resolver. */
export async function startResolver(cluster: AnyCluster, machine, address) {
  await cluster.on(
    machine,
    "systemd-run",
    "--unit=outside-dns",
    "/opt/keelson/agent/node",
    "-e",
    resolverProgram,
    address,
  );
  await cluster.on(machine, "sh", "-c", `echo nameserver ${address} > /etc/resolv.conf`);
}

export const stopResolver = (cluster: AnyCluster, machine) => cluster.on(machine, "systemctl", "stop", "outside-dns");
