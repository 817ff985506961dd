const units: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Reads `90s`, `5m` or `1h30m` as milliseconds. */
export function parseDuration(text: string): number | undefined {
  if (!/^(\d+(\.\d+)?(ms|s|m|h|d))+$/.test(text)) return;
  let total = 0;
  for (const [, amount, unit = ""] of text.matchAll(/([\d.]+)([a-z]+)/g)) total += Number(amount) * (units[unit] ?? 0);
  return Math.round(total);
}

export function formatDuration(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

let lastMinute = { start: Number.NaN, text: "" };

/** Gives what `toISOString` does. That is slow, and a large cluster's status has 20,000 times, many in the same minute. */
export function isoTime(time: number): string {
  const whole = Math.trunc(time);
  const start = Math.floor(whole / 60_000) * 60_000;
  if (start !== lastMinute.start)
    lastMinute = { start, text: new Date(start).toISOString().slice(0, -"00.000Z".length) };
  const digits = `${whole - start}`.padStart(5, "0");
  return `${lastMinute.text}${digits.slice(0, 2)}.${digits.slice(2)}Z`;
}
