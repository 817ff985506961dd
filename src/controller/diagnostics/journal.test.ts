import { Readable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readBackwards, readJournal } from "./journal.ts";

const entry = (number, message = `line ${number}`) =>
  `${JSON.stringify({ __CURSOR: `${number}`, __REALTIME_TIMESTAMP: "1000", MESSAGE: message, UNIT: "etcd.service" })}\n`;
const streamOf = (chunks) => Readable.from(chunks, { objectMode: false });
const read = (chunks, more = {}) =>
  readJournal(streamOf(chunks), { machine: "m", budget: 10_000, keep: "oldest", isWanted: () => true, ...more });

function* entriesFrom(first, last = Number.POSITIVE_INFINITY) {
  for (let number = first; number <= last; number++) yield entry(number);
}

test("a follower gets an endless journal a part at a time, and misses no line", async () => {
  const first = await read(entriesFrom(0));
  const second = await read(entriesFrom(Number(first.cursor) + 1));
  const messages = [...first.lines, ...second.lines].map(({ message }) => message);
  expect([first.isCut, messages.length < 200]).toEqual([true, true]);
  expect(messages).toEqual(messages.map((_, number) => `line ${number}`));
});

test("lines that are not wanted move the cursor too", async () => {
  expect(await read(entriesFrom(0, 9), { isWanted: () => false })).toEqual({ lines: [], cursor: "9", isCut: false });
});

test("a single look keeps the newest lines that fit", async () => {
  const { lines, cursor } = await read(entriesFrom(0, 5000), { keep: "newest" });
  expect([lines.length, lines.at(-1).message, cursor]).toEqual([77, "line 5000", "5000"]);
});

test("a unit's last lines are sought backwards past any number of others, and no further", async () => {
  const isWanted = ({ message }) => message.endsWith("000");
  const { lines, cursor } = await readBackwards(
    streamOf(entriesFrom(1)),
    { machine: "m", budget: 10_000, isWanted },
    2,
  );
  expect([lines.map(({ message }) => message), cursor]).toEqual([["line 2000", "line 1000"], "1"]);
});

test("an entry of many megabytes is passed over", async () => {
  const { lines } = await read([entry(0), ...entry(1, "x".repeat(5_000_000)).match(/.{1,65536}/gs), entry(2)]);
  expect(lines.map(({ message }) => message)).toEqual(["line 0", "line 2"]);
});

test("messages come whole, wherever the bytes are split", async () => {
  const messages = fc.array(fc.string({ unit: "grapheme" }), { maxLength: 8 });
  await fc.assert(
    fc.asyncProperty(messages, fc.nat(), async (texts, place) => {
      const bytes = Buffer.from(texts.map((text, number) => entry(number, text)).join(""));
      const cut = place % (bytes.length + 1);
      const { lines } = await read([bytes.subarray(0, cut), bytes.subarray(cut)]);
      expect(lines.map(({ message }) => message)).toEqual(texts);
    }),
    { seed: 1 },
  );
});
