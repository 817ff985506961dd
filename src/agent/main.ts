/**
 * The one program that machines have. With no arguments it is the agent. It is also an operator, runs users' charms,
 * is `juju-exec`, builds images, forwards ports, and shows that it can run before it replaces an agent.
 */
const [role, argument = ""] = process.argv.slice(2);

if (role === "run-charm") void import("./user-charms/sdk-process.ts").then(({ serveCharm }) => serveCharm(argument));
else if (role === "describe-charm")
  void import("./user-charms/load-charm.ts").then(({ printMeta }) => printMeta(argument));
else if (role === "build-images") void import("./print-images.ts").then(({ printImages }) => printImages(argument));
else if (role === "juju-exec")
  void import("./juju/exec/client.ts").then(({ jujuExec }) => jujuExec(process.argv.slice(3)));
else if (role === "forward-ports")
  void import("./port-forwarder/main.ts").then(({ forwardPorts }) => forwardPorts(argument));
else if (role === "trial") void import("./trial.ts");
else if (role === "operate") void import("./operator/service.ts");
else void import("./service.ts");
