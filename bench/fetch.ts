/** Puts kubeadm in the cache, ahead of the network namespace. */
import { fetchPrograms } from "./race/programs.ts";

await fetchPrograms();
