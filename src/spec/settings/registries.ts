/** The cluster file's `registries`. Whoever chooses where images come from chooses what every node runs. */
import { parseEndpoint } from "../../basics/endpoints.ts";
import { quote } from "../../basics/suggest.ts";
import { deferred, list, map, section, text } from "../fields.ts";
import { hints, mask, policies } from "../policy/policy.ts";
import { sizeOfText } from "./documents.ts";

export const dockerHub = "docker.io";

function hostProblem(name: string): string | undefined {
  if (!parseEndpoint(name))
    return "a registry is named as its images begin, such as registry.example:5000: in lower case, with no scheme or path.";
  if (name.endsWith(`.${dockerHub}`)) return `Docker Hub is named "${dockerHub}" here, and not ${quote(name)}.`;
  if (!/[.:]|^localhost$/.test(name))
    return `an image that begins with ${quote(name)} comes from ${dockerHub}. Give the registry's domain or its port.`;
}

/** It does not quote the URL, which may hold a password. */
function mirrorProblem(url: string): string | undefined {
  if (url.includes("@")) return "cannot hold a login. Give the mirror's host an entry of its own in `registries`.";
  const [, host = ""] = /^https?:\/\/([^/]+)(\/[\w.~-]+)*\/?$/.exec(url) ?? [];
  if (!parseEndpoint(host) || !URL.canParse(url)) return "is not a URL such as https://mirror.example.";
}

function loginProblem(value: string): string | undefined {
  if (value === "" || value.includes("\0")) return "cannot be empty, or hold a NUL character.";
}

function registry() {
  return section({
    mirrors: list(text(mirrorProblem))
      .optional()
      .describe("URLs that are tried in this order, before the registry itself.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    ca: text()
      .optional()
      .describe("PEM certificates that are trusted for this host, besides the machine's own.")
      .register(policies, { access: "admin", fixed: false, secret: false })
      .register(hints, { document: "text", summary: sizeOfText }),
    // Some registries take a token in the place of the name.
    username: text((name) => (name.includes(":") ? "cannot hold a colon." : loginProblem(name)))
      .optional()
      .describe("The name with which nodes log in to this host.")
      .register(policies, { access: "admin", fixed: false, secret: true }),
    password: text(loginProblem)
      .optional()
      .describe("That login's password or token.")
      .register(policies, { access: "admin", fixed: false, secret: true })
      .register(hints, { summary: (password) => password && mask }),
  });
}

export const registriesSchema = deferred(() => map(text(hostProblem), registry()))
  .optional()
  .describe("Mirrors, authorities and logins for the nodes' image pulls, by registry.")
  .register(policies, { add: "admin", remove: "admin" })
  .register(hints, { itemized: true });
