/** The fields of an application that say what its units are given: machines, and what the charm declares. */

import { list, map, text } from "../fields.ts";
import { policies } from "../policy/policy.ts";
import { directiveProblem } from "./storage-directive.ts";

/** A resource that is given as a number is a revision on Charmhub, as in Juju. Any other text is a file's path. */
export const isRevision = (source: string): boolean => /^\d+$/.test(source);

export function charmInputFields() {
  return {
    machines: list(text())
      .optional()
      .describe("New units go first to these machines of the group, in this order. No unit moves because of it.")
      .register(policies, { access: "write", fixed: false, secret: false }),
    // As with the charm, this is only where the file is kept. A change of its content is judged apart.
    resources: map(
      text(),
      text((source) => (source === "" ? "is empty. Give the path of a file." : undefined)),
    )
      .optional()
      .describe("A file for each of the charm's resources, from this file's directory.")
      .register(policies, { access: "write", fixed: false, secret: false }),
    storage: map(text(), text(directiveProblem))
      .optional()
      .describe("For each storage of the charm: how many stores a unit has, and the room that each needs, as in 2,10G.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
  };
}
