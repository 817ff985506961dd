/** The cluster file's `network.proxy`. */
import { quote } from "../basics/suggest.ts";
import { deferred, either, list, section, text } from "./fields.ts";
import { policies, type Secrecy } from "./policy/policy.ts";

const proxyUrl = text((value) =>
  /^https?:\/\/[!#-&(-[\]-_a-~]+$/.test(value) && URL.canParse(value)
    ? undefined
    : "is not a URL such as http://proxy.example:3128. Percent-encode odd characters in a password.",
);
const exemption = text((value) =>
  /^[\w.*:/-]+$/.test(value) ? undefined : `${quote(value)} is not a name, a .domain, an address or a range.`,
);
const commaSeparated = text()
  .transform((value): unknown => value.split(/[\s,]+/).filter(Boolean))
  .pipe(list(exemption));

function percentDecoded(encoded: string): string {
  try {
    return decodeURIComponent(encoded);
  } catch {
    return encoded;
  }
}

/** A login may be a token in the place of the user's name, with no password, so all of it is hidden. */
const loginInUrl: Secrecy = {
  hide: (url) => String(url).replace(/^(\w+:\/\/)[^/]*@/, "$1***@"),
  secretsIn(url) {
    const { username, password } = new URL(String(url));
    return [password || username, percentDecoded(password || username)];
  },
  isMasked: (url) => String(url).includes("://***@"),
};

export const proxySchema = deferred(() =>
  section({
    http: proxyUrl
      .optional()
      .describe("The proxy for http:// addresses.")
      .register(policies, { access: "admin", fixed: false, secret: loginInUrl }),
    https: proxyUrl
      .optional()
      .describe("The proxy for https:// addresses.")
      .register(policies, { access: "admin", fixed: false, secret: loginInUrl }),
    noProxy: either(list(exemption), commaSeparated, (input) => typeof input === "string")
      .default([])
      .describe("What else is reached directly, besides the cluster's own nodes, ranges and domain.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
  }),
);
