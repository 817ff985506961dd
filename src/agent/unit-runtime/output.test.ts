import fc from "fast-check";
import { expect, test } from "vitest";
import { LineSplitter, UnitLog } from "./output.ts";

function logged() {
  const clock = { time: 0, now: () => clock.time };
  const lines = [];
  return { clock, lines, log: new UnitLog(clock, (line) => lines.push(line)) };
}

test("the lines are the same however the text is cut into chunks", () => {
  const piece = fc.constantFrom("a", "é", "\n", "\r", "\r\n", "x".repeat(3000));
  const chunk = fc.array(piece, { minLength: 1, maxLength: 6 }).map((pieces) => pieces.join(""));
  const property = fc.property(fc.array(chunk), (chunks) => {
    const { lines, log } = logged();
    const splitter = new LineSplitter(log);
    for (const each of chunks) splitter.add(each);
    splitter.end();
    const wanted = chunks.join("").split(/\r\n|[\r\n]/);
    if (wanted.at(-1) === "") wanted.pop();
    expect(lines).toEqual(wanted.map((line) => (line.length > 8000 ? `${line.slice(0, 8000)}…` : line)));
  });
  fc.assert(property, { seed: 1 });
});

test("a unit that floods its log is told so once, and is heard again later", () => {
  const { clock, lines, log } = logged();
  for (let count = 0; count < 100_000; count++) log.write("again");
  expect(lines).toHaveLength(3001);
  expect(lines.at(-1)).toBe("it prints too much, so its output is left out for the next 30 s");
  clock.time += 30_000;
  log.write("later");
  expect(lines.at(-1)).toBe("later");
});
