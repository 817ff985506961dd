import { spawn } from "node:child_process";

/** Does nothing on a machine that has no desktop. */
export function openInBrowser(url: string): void {
  const opener =
    process.platform === "darwin" ? "open" : (process.env.DISPLAY || process.env.WAYLAND_DISPLAY) && "xdg-open";
  if (opener)
    spawn(opener, [url], { detached: true, stdio: "ignore" })
      .on("error", () => undefined)
      .unref();
}
