import fc from "fast-check";
import { expect, test } from "vitest";
import { baseImage, isPrivate, operatorImage, parseRepository } from "./operator-images.ts";

test("images are named by Juju's rules", () => {
  expect(operatorImage(parseRepository("testing-repo:8080"), "2.6-beta3.666")).toBe(
    "testing-repo:8080/keelson-operator:2.6-beta3.666",
  );
  expect(operatorImage({}, "0.0.0")).toBe("localhost/keelson/keelson-operator");
  expect(baseImage({}, { name: "ubuntu", track: "20.04", risk: "edge" })).toBe(
    "localhost/keelson/charm-base:ubuntu-20.04-edge",
  );
  expect(() => baseImage({}, {})).toThrow("empty base name not valid");
  expect(() => baseImage({}, { name: "ubuntu" })).toThrow('channel "" not valid');
  expect(() => baseImage({}, { name: "ubuntu", track: "20.04" })).toThrow('channel "20.04/" not valid');
});

test("only a JSON object has a login; any other text is a name", () => {
  expect(isPrivate(parseRepository('{"repository": "a.io/b", "auth": "eA=="}'))).toBe(true);
  const names = fc.string({ minLength: 1 }).filter((text) => !text.trim().endsWith("}"));
  fc.assert(
    fc.property(names, (repository) => void expect(parseRepository(repository)).toEqual({ repository })),
    { seed: 1 },
  );
});
