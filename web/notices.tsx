/** What the page says when it has nothing to show, or nothing new. */
import type { ReactNode } from "react";
import { useLink } from "./link.ts";
import { momentOf } from "./moments.ts";

/** A message has its commands in backticks. */
export function Message({ text }: { text: string }): ReactNode {
  const parts = [...text.matchAll(/`([^`]*)`|[^`]+/g)];
  return parts.map(({ 0: whole, 1: code, index }) => (code ? <code key={index}>{code}</code> : whole));
}

export function Refusal({ text }: { text: string | undefined }): ReactNode {
  if (!text) return;
  return (
    <p className="refusal" role="alert">
      <Message text={text} />
    </p>
  );
}

/** Stands in for a view whose feed has given nothing yet. */
export function Pending({ error }: { error: string | undefined }): ReactNode {
  const { state } = useLink();
  if (error) return <Refusal text={error} />;
  return <p className="empty">{state === "stale" ? "This will be shown when the controller answers." : "Loading…"}</p>;
}

export function Stopped({ name }: { name: string }): ReactNode {
  return (
    <p className="empty">
      <Message text={`${name} is stopped, and its machines keep their data. \`keelson start ${name}\` starts it.`} />
    </p>
  );
}

export function Staleness(): ReactNode {
  const { state, heardAt, standbys = [], isSigningOut } = useLink();
  if (state !== "stale") return;
  return (
    <section className="panel notice bad" role="alert" aria-label="Connection">
      <h2>The controller does not answer</h2>
      {heardAt && <p>What you see is from {momentOf(heardAt)}. Clusters run on without it.</p>}
      {isSigningOut && (
        <p className="refusal">You are not signed out yet. Keep this page open, and you will be once it answers.</p>
      )}
      {standbys.length > 0 && (
        <p>
          A standby may have taken over:{" "}
          {standbys.map((address) => (
            <span key={address}>
              <a href={`https://${address}/dashboard/${location.hash}`}>{address}</a>{" "}
            </span>
          ))}
        </p>
      )}
      <p className="quiet">
        <Message text="This page keeps trying. `keelson dashboard` gives a link to whichever controller is active." />
      </p>
    </section>
  );
}
