/** The file by which a home's commands find its controller. */
import { ownerPasswordOf } from "../controller/identity/logins.ts";
import { owner } from "../model/state/access-list.ts";
import type { Keyring } from "../store/keyring.ts";
import { readIfPresent, writeAtomically } from "../system/files.ts";
import { type ControllerLogin, type Home, readLogin } from "../system/home.ts";

export async function leaveLogin(
  home: Home,
  keyring: Keyring,
  where: Pick<ControllerLogin, "url" | "ca" | "others">,
): Promise<void> {
  const login: ControllerLogin = { ...where, user: owner, password: ownerPasswordOf(keyring), pid: process.pid };
  if (readIfPresent(home.login) !== JSON.stringify(login)) await writeAtomically(home.login, JSON.stringify(login));
}

export async function markStopped(home: Home): Promise<void> {
  const login = readLogin(home);
  if (login?.pid === process.pid) await writeAtomically(home.login, JSON.stringify({ ...login, pid: 0 }));
}
