import fc from "fast-check";
import { expect, test } from "vitest";
import { builtPythonOf } from "./built-python.ts";

const site = "venv/lib/python3.12/site-packages";
const so = (minor) => `cpython-3${minor}-x86_64-linux-gnu.so`;

test.each([
  ["a shell charm", ["hooks/install"], undefined],
  ["plain Python with no version", ["venv/ops/main.py", "wheelhouse/six-1.17.0-py2.py3-none-any.whl"], undefined],
  ["a venv", [`${site}/ops/main.py`], { version: "3.12", compiled: [] }],
  [
    "compiled libraries in a venv",
    [`${site}/rpds/rpds.${so(12)}`, `${site}/_cffi_backend.${so(12)}`, `${site}/cryptography/_rust.abi3.so`],
    { version: "3.12", compiled: ["_cffi_backend", "rpds"] },
  ],
  [
    "libraries that also work uncompiled",
    [
      `venv/yaml/_yaml.${so(10)}`,
      `venv/pydantic/main.${so(10)}`,
      "venv/pydantic/main.py",
      `venv/81d2__mypyc.${so(10)}`,
    ],
    { version: "3.10", compiled: [] },
  ],
  [
    "binary wheels, which pip refuses whole",
    ["wheelhouse/PyYAML-6.0.1-cp38-cp38-linux_x86_64.whl", "wheelhouse/psutil-6.0-cp36-abi3-linux_x86_64.whl"],
    { version: "3.8", compiled: ["PyYAML"] },
  ],
])("%s", (_, paths, expected) => expect(builtPythonOf(paths)).toEqual(expected));

test("whatever the files are named, what is stored and shown is short and plain", () => {
  const path = fc.tuple(fc.constantFrom("venv", site), fc.oneof(fc.string(), fc.stringMatching(/^\w{1,80}$/)));
  fc.assert(
    fc.property(fc.array(path, { size: "medium" }), (parts) => {
      const { compiled = [] } = builtPythonOf(parts.map(([top, name]) => `${top}/${name}.${so(12)}`)) ?? {};
      expect(compiled.length).toBeLessThanOrEqual(12);
      for (const name of compiled) expect(name).toMatch(/^\w{1,60}$/);
    }),
    { seed: 1, numRuns: 50 },
  );
});
