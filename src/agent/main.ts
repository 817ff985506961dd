/** The one program that machines have. With no arguments it is the agent. It is also an operator, and runs users' charms. */
const [role, path = ""] = process.argv.slice(2);

if (role === "run-charm") void import("./user-charms/sdk-process.ts").then(({ serveCharm }) => serveCharm(path));
else if (role === "describe-charm") void import("./user-charms/load-charm.ts").then(({ printMeta }) => printMeta(path));
else if (role === "operate") void import("./operator/service.ts");
else void import("./service.ts");
