/**
 * A stand-in for Charmhub on loopback. It serves `refresh`, `info` and downloads, and refuses what Charmhub's API refuses:
 * a request with no context, an unknown field, a channel together with a revision, and a channel with no base.
 */
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer, json } from "node:stream/consumers";
import { ZipFile } from "yazl";

const risks = ["stable", "candidate", "beta", "edge"];
const charmFields =
  "bases config-yaml created-at download id license metadata-yaml name publisher resources revision summary type version";
const actionFields = ["action", "instance-key", "id", "name", "channel", "revision", "base", "resource-revisions"];

const digest = (algorithm, content) => createHash(algorithm).update(content).digest("hex");
const failure = (code, message, extra = undefined) => ({ result: "error", error: { code, message, extra } });

/** A file that begins with `#!` is executable. */
export function charmArchive(files) {
  const zip = new ZipFile();
  for (const [path, text] of Object.entries<string>(files))
    zip.addBuffer(Buffer.from(text), path, {
      mtime: new Date(2000, 0, 1),
      mode: text.startsWith("#!") ? 0o100755 : 0o100644,
    });
  zip.end();
  return buffer(zip.outputStream);
}

function baseOf(text) {
  const [name, channel, architecture] = text.split(/[@:]/);
  return { name, channel, architecture };
}

function faultIn(body) {
  if (!Array.isArray(body.context)) return "'context' is a required property";
  if (!Array.isArray(body.actions)) return "'actions' is a required property";
  const unknown = body.fields?.find((field) => !charmFields.split(" ").includes(field));
  if (unknown) return `'${unknown}' is not a field`;
  for (const action of body.actions) {
    const extra = Object.keys(action).find((key) => !actionFields.includes(key));
    if (extra) return `'${extra}' was unexpected`;
    if (!["install", "download"].includes(action.action)) return "a refresh needs a context";
    if (!action["instance-key"]) return "'instance-key' is a required property";
    if (!action.name === !action.id) return "an action has a name or an id";
    if ("channel" in action && "revision" in action) return "an action has a channel or a revision";
    if (action.base && !["name", "channel", "architecture"].every((key) => action.base[key]))
      return "a base has three parts";
  }
}

export class CharmhubStandIn {
  url: string;
  /** Each is `METHOD path`. */
  requests = [];
  /** While this is set, it is given each download's content, and returns what is sent instead. */
  tamper;
  private charms = new Map();
  private files = new Map();
  private server = createServer((request, response) => void this.serve(request, response));

  async start(port = 0) {
    await once(this.server.listen(port, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${this.server.address().port}`;
    return this;
  }

  async stop() {
    this.server.closeAllConnections();
    await new Promise((resolve) => this.server.close(resolve));
  }

  /** Each base is as in `ubuntu@24.04:amd64`. Each resource is `[revision, content]`, and goes with the release. */
  release(name, { revision, channel, archive, bases, resources = {}, type = "charm", defaultTrack = "latest" }) {
    const charm = this.charms.get(name) ?? { name, id: digest("md5", name), type, defaultTrack, releases: [] };
    this.charms.set(name, charm);
    charm.releases.unshift({
      revision,
      channel,
      bases: bases.map(baseOf),
      download: this.offer(archive),
      resources: Object.entries(resources).map(([name, [revision, content]]) => {
        return { name, type: "file", filename: `${name}.txt`, revision, download: this.offer(Buffer.from(content)) };
      }),
    });
  }

  private offer(content) {
    const sha256 = digest("sha256", content);
    this.files.set(sha256, content);
    const hashes = { "hash-sha-256": sha256, "hash-sha-384": digest("sha384", content) };
    return { url: `${this.url}/api/v1/charms/download/${sha256}`, size: content.length, ...hashes };
  }

  private byRevision({ releases }, action) {
    const release = releases.find(({ revision }) => revision === action.revision);
    if (!release) return failure("revision-not-found", "No revision was found in the Store.");
    // Resources go with a channel, so a revision has only those that were asked for.
    const resources = (action["resource-revisions"] ?? []).map((wanted) =>
      releases
        .flatMap((each) => each.resources)
        .find(({ name, revision }) => name === wanted.name && revision === wanted.revision),
    );
    return resources.includes(undefined)
      ? failure("resource-not-found", "No such resource revision.")
      : { ...release, resources };
  }

  private byChannel({ releases, defaultTrack }, { channel = "stable", base }) {
    if (!base) return failure("missing-charm-base", "A base is required with a channel.");
    const [track, risk] = channel.includes("/") ? channel.split("/") : [defaultTrack, channel];
    if (!risks.includes(risk)) return failure("invalid-channel", `Invalid channel ${channel}.`);
    const open = risks.slice(0, risks.indexOf(risk) + 1).reverse();
    const candidates = open.flatMap((each) => releases.filter((release) => release.channel === `${track}/${each}`));
    const runs = ({ architecture }) => [base.architecture, "all"].includes(architecture);
    if (base.name === "NA" && candidates.length > 0) {
      const offered = candidates.flatMap(({ bases }) => bases).filter(runs);
      return failure("invalid-charm-base", "Instance key has invalid base.", { "default-bases": offered });
    }
    const fits = (each) => each.name === base.name && each.channel === base.channel && runs(each);
    const all = releases.flatMap(({ channel, bases }) => bases.map((base) => ({ channel, base })));
    return (
      candidates.find(({ bases }) => bases.some(fits)) ??
      failure("revision-not-found", "No revision was found in the Store.", { releases: all })
    );
  }

  private answer(action, fields = ["id", "name", "revision"]) {
    const charm = [...this.charms.values()].find(({ name, id }) => name === action.name || id === action.id);
    if (!charm) return failure("name-not-found", "Name not found in the Store.");
    const found = "revision" in action ? this.byRevision(charm, action) : this.byChannel(charm, action);
    if (found.error) return found;
    const facts = { ...charm, ...found };
    const chosen = Object.fromEntries(fields.map((field) => [field, facts[field]]));
    return { result: action.action, id: charm.id, name: charm.name, "effective-channel": found.channel, charm: chosen };
  }

  private async serve(request, response) {
    const { pathname: path } = new URL(request.url, this.url);
    const route = `${request.method} ${path}`;
    this.requests.push(route);
    const reply = (status, body) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    const refuse = (status, code, message) => reply(status, { "error-list": [{ code, message }] });
    const last = path.split("/").at(-1);
    if (route === "POST /v2/charms/refresh") {
      if (request.headers["content-type"] !== "application/json")
        return refuse(415, "api-error", "The body must be JSON.");
      const body = await json(request);
      if (faultIn(body)) return refuse(400, "api-error", faultIn(body));
      const results = body.actions.map((action) => ({
        "instance-key": action["instance-key"],
        ...this.answer(action, body.fields),
      }));
      return reply(200, { results, "error-list": [] });
    }
    if (route.startsWith("GET /v2/charms/info/") && this.charms.has(last)) {
      const { id, name, type, releases } = this.charms.get(last);
      const [{ revision, resources }] = releases;
      return reply(200, { id, name, type, "default-release": { revision: { revision }, resources } });
    }
    // Charmhub sends each download on to a network of caches.
    if (route.startsWith("GET /api/v1/charms/download/"))
      return response.writeHead(302, { location: `/cdn/${last}` }).end();
    if (route.startsWith("GET /cdn/") && this.files.has(last))
      return response.end(this.tamper?.(this.files.get(last)) ?? this.files.get(last));
    refuse(404, "not-found", "Not found.");
  }
}
