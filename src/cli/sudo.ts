import { run } from "../system/processes/run.ts";

export interface Account {
  readonly name: string;
  readonly uid: number;
  readonly gid: number;
  readonly home: string;
}

/** Local clusters need root, so most users run Keelson through sudo. Their own tools keep their files in this account. */
export async function sudoCaller(): Promise<Account | undefined> {
  const { SUDO_UID = "" } = process.env;
  if (process.getuid?.() !== 0 || !/^[1-9]\d*$/.test(SUDO_UID)) return;
  const { stdout } = await run(["getent", "passwd", SUDO_UID], { mayFail: true });
  const [name, , , gid, , home] = stdout.split(":");
  return name && home ? { name, uid: Number(SUDO_UID), gid: Number(gid), home } : undefined;
}
