/** Which Python a Juju charm was built with, as the names of its files tell. */

export interface BuiltPython {
  /** As in `3.12`. */
  readonly version: string;
  /** These libraries are compiled for that version, and do not work under another. */
  readonly compiled: string[];
}

const inVenv = /^venv\/lib\/python(3\.\d{1,2})\/site-packages\//;
const extension = /^venv\/(?:lib\/python3\.\d+\/site-packages\/)?(\w{1,60})(?:\/.*)?\.cpython-3(\d{1,2})-[\w-]+\.so$/;
const wheel = /^wheelhouse\/([\w.]{1,60})-[^/]*-cp3(\d{1,2})-cp3\d+-[^/]*\.whl$/;

/** These libraries go on in plain Python when their compiled parts do not load. */
const withFallback = new Set(["yaml", "markupsafe", "wrapt", "websockets", "charset_normalizer", "_ruamel_yaml"]);
const mostListed = 12;

export function builtPythonOf(paths: readonly string[]): BuiltPython | undefined {
  const present = new Set(paths);
  const compiled = new Set<string>();
  let version: string | undefined;
  for (const path of paths) {
    version ??= inVenv.exec(path)?.[1];
    const [, library, minor] = extension.exec(path) ?? wheel.exec(path) ?? [];
    if (!library) continue;
    version ??= `3.${minor}`;
    const hasSource = path.endsWith(".so") && present.has(path.replace(/\.cpython-[\w-]+\.so$/, ".py"));
    const isOptional = path.startsWith("venv/") && (withFallback.has(library) || library.endsWith("__mypyc"));
    if (!hasSource && !isOptional) compiled.add(library);
  }
  return version === undefined ? undefined : { version, compiled: [...compiled].sort().slice(0, mostListed) };
}
