/** With a mirror, `https://host/path` is fetched as `<mirror>/host/path`. */
export function throughMirror(mirror: string | undefined, url: string): string {
  return mirror ? url.replace(/^https:\//, () => mirror.replace(/\/+$/, "")) : url;
}
