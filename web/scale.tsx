import { type FormEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { describeError } from "../src/model/errors.ts";
import type { Plan } from "../src/model/plan.ts";
import { useLink } from "./link.ts";

const signs = { add: "+", change: "~", remove: "−" } as const;
const tones = { add: "good", change: "busy", remove: "bad" } as const;

interface Props {
  readonly cluster: string;
  readonly group: { readonly name: string; readonly count: number };
  onClose(): void;
}

/** The first submission shows the plan, and the second applies that very plan or none. */
export function Scale({ cluster, group, onClose }: Props): ReactNode {
  const [{ client }, dialog] = [useLink(), useRef<HTMLDialogElement>(null)];
  const [count, setCount] = useState(`${group.count}`);
  const [{ plan, error, isWaiting }, setOutcome] = useState<{ plan?: Plan; error?: string; isWaiting?: boolean }>({});
  useEffect(() => dialog.current?.showModal(), []);

  async function submit(event: FormEvent): Promise<void> {
    event.preventDefault();
    if (!client || isWaiting) return;
    const terms = plan ? ({ confirmed: true, expect: plan.stamp } as const) : { dryRun: true };
    setOutcome({ plan, isWaiting: true });
    try {
      const answer = await client.call("Clusters.Scale", {
        cluster,
        group: group.name,
        count: Number(count),
        ...terms,
      });
      if (plan) dialog.current?.close();
      else setOutcome({ plan: answer });
    } catch (failure) {
      setOutcome({ error: describeError(failure) });
    }
  }

  const destroys = plan?.changes.some(({ confirm }) => confirm);
  return (
    <dialog ref={dialog} onClose={onClose} aria-label={`Scale ${group.name}`}>
      <form onSubmit={submit}>
        <h2>Scale {group.name}</h2>
        <label>
          Machines
          <input
            type="number"
            min={0}
            max={5000}
            required
            readOnly={isWaiting}
            value={count}
            onChange={({ target }) => {
              setCount(target.value);
              setOutcome({});
            }}
          />
        </label>
        {plan && (
          <ul className="plan" aria-label="Plan" aria-live="polite">
            {plan.changes.length === 0 && <li>Nothing would change.</li>}
            {plan.changes.map(({ action, kind, name, detail, confirm }) => (
              <li key={`${action} ${kind} ${name}`} className={tones[action]}>
                <b>{signs[action]}</b> {kind === "setting" ? "" : kind} {name}
                {detail && `: ${detail}`} {confirm && <em>{confirm}</em>}
              </li>
            ))}
          </ul>
        )}
        {error && (
          <p className="refusal" role="alert">
            {error}
          </p>
        )}
        <footer>
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button
            type="submit"
            className={destroys ? "danger" : "primary"}
            disabled={!client || plan?.changes.length === 0}
          >
            {plan ? "Apply" : "Show the plan"}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
