import type { Architecture } from "../model/state/entities.ts";
import type { Progress } from "./download.ts";
import type { Bytes } from "./tar.ts";

/** What a source needs in order to fill the cache. */
export interface Delivery {
  readonly architecture: Architecture;
  /** This directory outlasts an interrupted fetch, and only one fetch at a time uses it. */
  readonly work: string;
  readonly progress: Progress;
  /** Stores an artifact, which is given as the path of a file or as its content. */
  keep(id: string, content: string | Bytes): Promise<void>;
}
