/** The same chain that `keelson why` prints. */
import type { ReactNode } from "react";
import type { Cause } from "../src/model/status/why.ts";
import { Message } from "./notices.tsx";
import { Badge, Since, toneOf, worstOf } from "./tone.tsx";

const mostShown = 6;

function Chain({ causes, isRoot }: { causes: readonly Cause[]; isRoot: boolean }): ReactNode {
  return (
    <ul className={isRoot ? "causes" : "consequences"}>
      {causes.slice(0, mostShown).map(({ subject, state, message, since, detail, hint, blocks }) => (
        <li key={subject}>
          <p>
            <strong>{subject}</strong> <Badge state={state} /> <Message text={message} />{" "}
            {since && <Since time={since} />}
          </p>
          {isRoot && detail.length > 0 && <pre>{detail.join("\n")}</pre>}
          {isRoot && hint && (
            <p className="quiet">
              <Message text={hint} />
            </p>
          )}
          {blocks.length > 0 && <Chain causes={blocks} isRoot={false} />}
        </li>
      ))}
      {causes.length > mostShown && <li className="quiet">and {causes.length - mostShown} more</li>}
    </ul>
  );
}

export function Warnings({ warnings }: { warnings: readonly { subject: string; message: string }[] }): ReactNode {
  if (warnings.length === 0) return;
  return (
    <section className="panel notice busy" aria-label="Warnings">
      <h2>Warnings</h2>
      <ul className="causes">
        {warnings.slice(0, mostShown).map(({ subject, message }) => (
          <li key={message}>
            <p>
              <strong>{subject}</strong> <Message text={message} />
            </p>
          </li>
        ))}
        {warnings.length > mostShown && <li className="quiet">and {warnings.length - mostShown} more</li>}
      </ul>
    </section>
  );
}

export function Causes({ causes }: { causes: readonly Cause[] }): ReactNode {
  return (
    <section className={`panel notice ${worstOf(causes.map(({ state }) => toneOf(state)))}`} aria-label="Why">
      <h2>Why it is not ready</h2>
      <Chain causes={causes} isRoot />
    </section>
  );
}
