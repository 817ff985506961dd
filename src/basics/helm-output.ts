/** Returns the reason that a failed `helm` gave. Its log comes before its error. */
export function reasonIn(stderr: string, code: number): string {
  const start = stderr.search(/^Error: /m);
  const reason = stderr.slice(Math.max(start, 0)).replace(/^Error: ((INSTALLATION|UPGRADE) FAILED: )?/, "");
  return reason.trim() || `helm exited with ${code}`;
}
