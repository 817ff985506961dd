/** Why a login failed, from what OpenSSH said. */
import { KeelsonError } from "../../../basics/errors.ts";

export interface Target {
  /** How messages name it. */
  readonly label: string;
  readonly host: string;
  /** Options of `ssh` that say how to log in. */
  readonly options: readonly string[];
}

const changedKey = /REMOTE HOST IDENTIFICATION HAS CHANGED/;

/** With `StrictHostKeyChecking no`, ssh only warns of this. */
export const warnsOfChangedKey = (said: string): boolean => changedKey.test(said);

/** A refusal is never tried again at once, since hosts ban addresses that do so. `command` logs in by hand. */
export function loginFailure(label: string, command: string, said: string): KeelsonError {
  const lines = said.split(/[\r\n]+/).filter((line) => line.trim());
  const line = (pattern: RegExp): string | undefined =>
    lines
      .find((each) => pattern.test(each))
      ?.trim()
      .replace(/\.$/, "");
  const refused = (cause: string, hint: string): KeelsonError =>
    new KeelsonError("refused", `${label}: ${cause}`, hint);

  if (changedKey.test(said)) {
    const whose = /^Host key for (\S+) has changed/m.exec(said)?.[1];
    const forget = line(/^\s*ssh-keygen -f /) ?? "ssh-keygen -R <host>";
    return refused(
      `the host key${whose ? ` of ${whose}` : ""} has changed`,
      `If it was reinstalled, forget the old key with \`${forget}\`. If not, someone may be intercepting the connection.`,
    );
  }
  if (line(/Host key verification failed/))
    return refused("its host key is not known", `Run \`${command}\` once, and check the fingerprint that it shows.`);
  const denial = line(/Permission denied \(|Too many authentication failures/);
  if (denial) {
    const unusable = line(/^Load key |Identity file .* not accessible|^no such identity/);
    return refused(
      `the login was refused (${[unusable, denial].filter(Boolean).join("; ")})`,
      `Check the user and the key until \`${command}\` asks for nothing. A key with a passphrase must be in ssh-agent.`,
    );
  }
  const mistake = line(
    /Can't open user config file|Bad configuration option|Bad owner or permissions|: line \d+:| line \d+: /,
  );
  if (mistake) return refused(`ssh cannot use its configuration (${mistake})`, "Mend that file.");
  const cause = line(/^ssh: |open failed: |timed out/) ?? lines.at(-1) ?? "no answer";
  return new KeelsonError(
    "unavailable",
    `${label}: cannot be reached (${cause.replace(/^ssh: |^channel \d+: open failed: /, "")})`,
    `Check that it is up, and that \`${command}\` gets there.`,
  );
}
