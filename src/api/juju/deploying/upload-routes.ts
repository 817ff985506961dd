/** What Juju's clients send over HTTP: charms, and the files of resources. */
import { createHash } from "node:crypto";
import { basename } from "node:path";
import { KeelsonError } from "../../../basics/errors.ts";
import { attachResource } from "../../../controller/edits/applications.ts";
import { addResourceUpload, addUpload } from "../../../controller/edits/charm-uploads.ts";
import { demand, rootLevel } from "../../../model/access/access.ts";
import { modelOf } from "../../facades/handlers.ts";
import type { User } from "../../http/access.ts";
import { type Exchange, queryOf } from "../../http/route.ts";
import { edit } from "../edit.ts";
import { pendingAt } from "./pending-resources.ts";
import { rememberUpload } from "./uploads.ts";

interface Uploader {
  readonly user: User;
  readonly model: string;
}

export async function receiveCharm(
  { controller, body, response }: Exchange,
  { user, model }: Uploader,
): Promise<object> {
  const charm = await addUpload(controller.deps, user.actor, body.take(Number.POSITIVE_INFINITY));
  // The cluster may have been removed during the upload.
  const url = rememberUpload(modelOf({ controller, model }), charm);
  response.setHeader("juju-curl", url);
  return { "charm-url": url };
}

async function* checkedContent({ request, body }: Exchange): AsyncGenerator<Uint8Array> {
  const hash = createHash("sha384");
  for await (const chunk of body.take(Number.POSITIVE_INFINITY)) {
    hash.update(chunk);
    yield chunk;
  }
  if (hash.digest("hex") !== String(request.headers["content-sha384"]).toLowerCase())
    throw new KeelsonError("invalid", "the file does not have the SHA-384 that its Content-Sha384 header gives");
}

/** The spec says where a resource's file came from. Only the client knows the directory. */
function sourceOf({ request }: Exchange, name: string): string {
  const [, quoted, plain] = /filename=(?:"([^"]*)"|([^;\s]+))/.exec(request.headers["content-disposition"] ?? "") ?? [];
  const filename = basename(quoted ?? plain ?? "");
  return `./${/^\w[\w.+-]{0,200}$/.test(filename) ? filename : name}`;
}

/** The path's stars are the model, the application and the resource. With a `pendingid`, the file waits for a deployment. */
export async function receiveResource(exchange: Exchange, { user, model }: Uploader): Promise<object> {
  const [, application = "", name = ""] = exchange.segments;
  const editor = { ...user, model };
  const state = modelOf(editor);
  demand(user.levelOn(model), { level: rootLevel(state.cluster.spec), what: "Attaching a resource" });
  const id = queryOf(exchange.request).get("pendingid");
  const pending = id ? pendingAt(state, application, name, id) : undefined;
  if (!pending) state.require("application", application);
  const blob = await addResourceUpload(exchange.controller.deps, user.actor, checkedContent(exchange));
  const source = sourceOf(exchange, name);
  if (pending) pending.upload = { source, blob };
  else await edit(editor, (draft) => attachResource(draft, application, name, source, blob));
  return {
    resource: { id: `${application}/${name}`, application, name, type: "file", origin: "upload", size: blob.size },
  };
}
