/** The one call of Charmhub's API that deploying needs: `POST /v2/charms/refresh`, with an `install` action. */
import * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { readDocument, type Send } from "../download.ts";
import { fetchOutside } from "../http.ts";

const baseSchema = z.object({ name: z.string(), channel: z.string(), architecture: z.string() });

const downloadSchema = z.object({
  url: z.url({ protocol: /^https?$/ }),
  size: z.int().min(0),
  "hash-sha-256": z.string().regex(/^[0-9a-f]{64}$/),
  "hash-sha-384": z.string().nullish(),
});

const resourceSchema = z.object({
  name: z.string(),
  type: z.string(),
  filename: z.string().nullish(),
  revision: z.int().min(0),
  download: downloadSchema,
});

const charmSchema = z.object({
  id: z.string(),
  type: z.string(),
  revision: z.int().min(0),
  download: downloadSchema,
  bases: z.array(baseSchema).nullish(),
  resources: z.array(resourceSchema).nullish(),
});

const errorSchema = z.object({
  code: z.string(),
  message: z.string().default(""),
  extra: z
    .object({
      "default-bases": z.array(baseSchema).nullish(),
      releases: z.array(z.object({ base: baseSchema, channel: z.string() })).nullish(),
    })
    .nullish(),
});

const answerSchema = z.union([z.object({ error: errorSchema }), z.object({ charm: charmSchema })]);
const failureSchema = z.object({ "error-list": z.array(errorSchema).min(1) });
const replySchema = z.object({ results: z.tuple([answerSchema]) });

export type StoreBase = z.output<typeof baseSchema>;
export type StoreDownload = z.output<typeof downloadSchema>;
export type StoreCharm = z.output<typeof charmSchema>;
export type StoreError = z.output<typeof errorSchema>;
export type Answer = z.output<typeof answerSchema>;

/** A question names a channel and a base, or else a revision. Charmhub refuses one that has both. */
export type Question =
  | { readonly name: string; readonly channel: string; readonly base: StoreBase }
  | {
      readonly name: string;
      readonly revision: number;
      readonly base: null;
      readonly "resource-revisions"?: readonly { readonly name: string; readonly revision: number }[];
    };

const fields = ["bases", "download", "id", "resources", "revision", "type"];

/** The store did not answer, as opposed to having answered with a refusal. */
export class Unreachable extends KeelsonError {
  constructor(store: string, reason: string) {
    const hint =
      "Check the network and CHARMHUB_URL. For a network with no way out, fill the cache with `keelson fetch`.";
    super("failed", `Charmhub at ${store} did not answer: ${reason}`, hint);
  }
}

class Refused extends KeelsonError {}

function decoded(content: Buffer): unknown {
  try {
    return JSON.parse(content.toString());
  } catch {
    return;
  }
}

function poster(question: Question): Send {
  const body = JSON.stringify({
    context: [],
    actions: [{ action: "install", "instance-key": "keelson", ...question }],
    fields,
  });
  return async (url, init) => {
    const response = await fetchOutside(url, { ...init, method: "POST", body });
    if (response.status !== 400) return response;
    // The reason is in the body, whose first part is enough for it.
    const reader = response.body?.getReader();
    const start = Buffer.from((await reader?.read())?.value ?? []);
    await reader?.cancel();
    const reason = failureSchema.safeParse(decoded(start)).data?.["error-list"][0]?.message ?? "it gave no reason";
    throw new Refused("failed", `Charmhub refused the request for ${question.name}: ${reason.slice(0, 300)}`);
  };
}

export async function ask(store: string, question: Question, signal: AbortSignal): Promise<Answer> {
  const url = `${store}/v2/charms/refresh`;
  const headers = { accept: "application/json", "content-type": "application/json" };
  const { content } = await readDocument(url, signal, headers, poster(question)).catch((error: Error) => {
    if (error instanceof Refused) throw error;
    throw new Unreachable(store, error.message.replace(`could not download ${url}: `, "").replace(url, "it"));
  });
  const data = decoded(content);
  const [error] = failureSchema.safeParse(data).data?.["error-list"] ?? [];
  const answer = error ? { error } : replySchema.safeParse(data).data?.results[0];
  if (!answer) throw new Unreachable(store, "its reply is not one of Charmhub's API");
  return answer;
}
