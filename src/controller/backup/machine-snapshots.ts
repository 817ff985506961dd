/** The snapshots that machines keep on their own disks, as before each step of an upgrade. Each is `MACHINE:PATH`. */
import { basename } from "node:path";
import { text } from "node:stream/consumers";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { quote } from "../../basics/suggest.ts";
import { requireEngine } from "../../engines/index.ts";
import type { BackupEntry, BackupList } from "../../model/backup/entries.ts";
import type { BackupHeader } from "../../model/backup/header.ts";
import type { State } from "../../model/state/state.ts";
import type { OpenedBackup } from "./archive.ts";
import { describeSnapshot } from "./describe.ts";
import { outputOf } from "./machine-output.ts";
import { Shelf } from "./shelf.ts";
import type { SnapshotNeeds } from "./snapshots.ts";

/** A snapshot's file is named after its time and then its label. */
const labelOf = (path: string): string => /^\d{14}-([\w.-]+)\.db$/.exec(basename(path))?.[1] ?? "";

function entriesIn(machine: string, listing: string): BackupEntry[] {
  return [...listing.matchAll(/^(\d{1,11}) (\d{1,15}) (\/.*)$/gm)].map(([, seconds, bytes, path = ""]) => ({
    name: `${machine}:${path}`,
    kind: "machine",
    at: new Date(Number(seconds) * 1000).toISOString(),
    bytes: Number(bytes),
    note: labelOf(path),
  }));
}

export async function listMachineSnapshots(services: SnapshotNeeds, state: State): Promise<BackupList> {
  const { spec } = state.cluster;
  const { application, listCommand: command } = requireEngine(spec).backup;
  if (!command) return { backups: [], problems: [] };
  const problems: string[] = [];
  const lists = state.unitsOf(application(spec)).map(async ({ machine }) => {
    try {
      const output = outputOf(services, state, { machine, command, doing: "the listing", patience: 15_000 });
      return entriesIn(machine, await text(output));
    } catch (error) {
      problems.push(`the snapshots on ${machine} are not listed: ${messageOf(error)}`);
      return [];
    }
  });
  return { backups: (await Promise.all(lists)).flat(), problems: problems.sort() };
}

/**
 * A machine's snapshot is only the engine's state. So while an upgrade asks for one, the home writes down the keys and
 * versions that go with it.
 */
export async function describeUpgradeSnapshot({ deps }: SnapshotNeeds, state: State): Promise<void> {
  const { components } = state.cluster;
  if (!components?.snapshot) return;
  const shelf = new Shelf(deps, state);
  const name = `upgrade-${components.snapshot}`;
  const before = components.previous ?? components.running;
  const header = describeSnapshot(state, { sha256: "0".repeat(64), size: 0 }, deps.clock.now());
  const spec = { ...state.cluster.spec, version: before.kubernetes };
  // Until the step begins, the snapshot may yet be taken again.
  if (!components.previous || !shelf.header(name))
    await shelf.writeHeader(name, { ...header, spec, components: before });
}

/** It needs nothing on the machine to be running. */
export async function openMachineSnapshot(services: SnapshotNeeds, state: State, place: string): Promise<OpenedBackup> {
  const { spec } = state.cluster;
  const { readCommand } = requireEngine(spec).backup;
  if (!readCommand) throw new KeelsonError("invalid", `a ${spec.engine} cluster keeps no snapshots on its machines`);
  const [, machine, path] = /^([^:]+):(\/[^\0]*)$/.exec(place) ?? [];
  if (!machine || !path)
    throw new KeelsonError(
      "invalid",
      `${quote(place)} does not name a snapshot`,
      "Give a machine and a path, such as control-0:/var/lib/etcd/snapshots/NAME.db.",
    );
  const shelf = new Shelf(services.deps, state);
  const written = shelf.header(`upgrade-${labelOf(path)}`);
  const present = describeSnapshot(state, { sha256: "", size: 0 }, 0);
  const command = readCommand(path);
  const received = await shelf.receive(
    outputOf(services, state, { machine, command, doing: `the snapshot on ${machine}` }),
  );
  const header: BackupHeader = {
    ...(written ?? { ...present, takenAt: undefined }),
    snapshot: received.blob,
    doubt: `The snapshot is ${place}, so it lacks whatever was written after that was saved.`,
  };
  return { header, snapshot: received.read(), close: received.discard };
}
