/**
 * The conformance tests that are not run: each one's whole name, with the reason. The only good reason is that it needs
 * an image that cannot be built here. A test that fails does not belong in this list.
 */
export const leftOut: Record<string, string> = {};
