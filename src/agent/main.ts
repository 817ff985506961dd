/** The one program that machines have. With no arguments it is the agent. The others run a user's charm apart from it. */
const [role, path = ""] = process.argv.slice(2);

if (role === "run-charm") void import("./guests/sdk-process.ts").then(({ serveCharm }) => serveCharm(path));
else if (role === "describe-charm") void import("./guests/load-charm.ts").then(({ printMeta }) => printMeta(path));
else void import("./service.ts");
