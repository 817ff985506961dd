/**
 * Files that Keelson keeps outside its own directories. Each has a record, which holds its path and whatever was there
 * before. Those are plain files, so that the uninstall script can give a host back with no agent.
 */
import { blocked, type Context, type FileSpec, type Status, sha256, shellWord } from "../../sdk/index.ts";

export const recordsDirectory = "/var/lib/keelson/placed";

/** It is given the records' directory, the record's name and the file's path. It also lists the directories to be made. */
const saveOriginal = `set -e
if [ -e "$3" ] && [ ! -f "$3" ]; then echo "something is there that is not a file" >&2; exit 1; fi
umask 077
mkdir -p "$1/files/$2"
rm -f "$1/files/$2/original"
if [ -e "$3" ] || [ -L "$3" ]; then cp -aT "$3" "$1/files/$2/original"; sync -f "$1"; fi
parent=$(dirname "$3")
while [ ! -e "$parent" ]; do printf '%s\\n' "$parent" >>"$1/directories"; parent=$(dirname "$parent"); done`;

/** It is given the records' directory, and the records to undo. It can be run again after it was cut off anywhere. */
const giveBack = `set -e
top=$1; shift
for record; do
  if [ -f "$record/path" ]; then
    path=$(cat "$record/path")
    if [ -e "$record/original" ] || [ -L "$record/original" ]; then
      (umask 022; mkdir -p "$(dirname "$path")")
      cp -aT --remove-destination "$record/original" "$path"
      sync -f "$(dirname "$path")"
    elif [ ! -d "$path" ]; then rm -f "$path"; fi
    rm "$record/path"
  fi
  rm -rf "$record"
done
[ -f "$top/directories" ] || exit 0
LC_ALL=C sort -ru "$top/directories" | while IFS= read -r made; do
  rmdir "$made" 2>/dev/null || [ ! -d "$made" ] || printf '%s\\n' "$made"
done >"$top/directories.new"
mv "$top/directories.new" "$top/directories"`;

/** Returns the uninstall script's command that undoes every record. */
export function giveBackAll(top = recordsDirectory): string {
  return `sh -c ${shellWord(giveBack)} sh ${shellWord(top)} ${shellWord(top)}/files/*`;
}

type PlacingContext = Pick<Context, "host" | "log">;

const recordName = ({ path }: FileSpec): string => sha256(path).slice(0, 32);

async function runScript({ host }: PlacingContext, script: string, ...words: string[]): Promise<void> {
  const { code, stderr } = await host.run(["sh", "-c", script, "sh", ...words], { mayFail: true });
  if (code !== 0) throw new Error(stderr.trim());
}

async function place(context: PlacingContext, top: string, file: FileSpec): Promise<void> {
  const { host, log } = context;
  const mark = `${top}/files/${recordName(file)}/path`;
  if (host.read(mark) === undefined) {
    await runScript(context, saveOriginal, top, recordName(file), file.path);
    await host.file({ path: mark, content: file.path, mode: 0o600 });
  }
  if (await host.file(file)) log.event(`wrote ${file.path}`);
}

async function takeAway(context: PlacingContext, top: string, record: string): Promise<void> {
  const path = context.host.read(`${record}/path`);
  await runScript(context, giveBack, top, record);
  if (path) context.log.event(`took away its ${path}`);
}

/**
 * Keeps just these files in place, and puts back what any earlier one had replaced. It returns a status if a file cannot be
 * written, so that the caller can go on with its other work.
 */
export async function keepPlacedFiles(
  context: PlacingContext,
  files: readonly FileSpec[],
  top = recordsDirectory,
): Promise<Status | undefined> {
  const detail: string[] = [];
  const note = (subject: string) => (error: unknown) =>
    void detail.push(`${subject}: ${error instanceof Error ? error.message.replace(/, \w+ '.*/, "") : error}`);
  const wanted = new Set(files.map(recordName));
  for (const name of context.host.list(`${top}/files`))
    if (!wanted.has(name)) await takeAway(context, top, `${top}/files/${name}`).catch(note("a former file"));
  for (const file of files) await place(context, top, file).catch(note(file.path));
  if (detail.length === 0) return;
  const hint = "Correct its path in the cluster file, or make way for it on the machine.";
  return blocked(`a file cannot be written on ${context.host.nodeName}`, {
    detail,
    hint,
    retryIn: 10_000,
    healthy: true,
  });
}
