/**
 * The one program that machines have. With no arguments it is the agent. It is also an operator, runs users' charms and
 * builds images.
 */
const [role, argument = ""] = process.argv.slice(2);

if (role === "run-charm") void import("./user-charms/sdk-process.ts").then(({ serveCharm }) => serveCharm(argument));
else if (role === "describe-charm")
  void import("./user-charms/load-charm.ts").then(({ printMeta }) => printMeta(argument));
else if (role === "build-images") void import("./print-images.ts").then(({ printImages }) => printImages(argument));
else if (role === "operate") void import("./operator/service.ts");
else void import("./service.ts");
