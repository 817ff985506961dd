import { type FormEvent, type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { describeError } from "../src/basics/errors.ts";
import type { Plan } from "../src/model/plan/plan.ts";
import { useLink } from "./link.ts";
import { Refusal } from "./notices.tsx";

const signs = { add: "+", change: "~", remove: "−" } as const;
const tones = { add: "good", change: "busy", remove: "bad" } as const;

function Changes({ plan }: { plan: Plan }): ReactNode {
  return (
    <ul className="plan" aria-label="Plan" aria-live="polite">
      {plan.changes.length === 0 && <li>Nothing would change.</li>}
      {plan.changes.map(({ action, kind, name, detail, confirm }) => (
        <li key={`${action} ${kind} ${name} ${detail}`} className={tones[action]}>
          <b>{signs[action]}</b> {kind === "setting" ? "" : kind} {name}
          {detail && `: ${detail}`} {confirm && <em>{confirm}</em>}
        </li>
      ))}
    </ul>
  );
}

/** An Enter key that is held down would ask for the plan and then apply it. */
function ignoreHeldEnter(event: KeyboardEvent): void {
  if (event.key === "Enter" && event.repeat) event.preventDefault();
}

interface Props {
  readonly cluster: string;
  readonly group: { readonly name: string; readonly count: number };
  onClose(): void;
}

interface Outcome {
  readonly plan?: Plan;
  /** The user has agreed to what this plan destroys. */
  readonly isAgreed?: boolean;
  readonly isWaiting?: boolean;
  readonly error?: string;
}

/**
 * The first submission shows the plan, and the second applies that very plan or none. A plan that destroys anything
 * needs a box ticked in between, which neither Enter nor a double click can do.
 */
export function Scale({ cluster, group, onClose }: Props): ReactNode {
  const { client, state } = useLink();
  const dialog = useRef<HTMLDialogElement>(null);
  const [count, setCount] = useState(`${group.count}`);
  const [{ plan, isAgreed = false, isWaiting, error }, setOutcome] = useState<Outcome>({});
  useEffect(() => dialog.current?.showModal(), []);

  const destroys = plan?.changes.some(({ confirm }) => confirm);
  const maySubmit = state === "live" && plan?.changes.length !== 0 && (!destroys || isAgreed);

  async function submit(event: FormEvent): Promise<void> {
    event.preventDefault();
    if (!client || !maySubmit || isWaiting) return;
    const terms = plan ? ({ confirmed: true, expect: plan.stamp } as const) : { dryRun: true };
    setOutcome({ plan, isAgreed, isWaiting: true });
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

  return (
    <dialog ref={dialog} onClose={onClose} aria-label={`Scale ${group.name}`}>
      <form onSubmit={submit} onKeyDown={ignoreHeldEnter}>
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
        {plan && <Changes plan={plan} />}
        <Refusal text={state === "live" ? error : "The controller does not answer."} />
        <footer>
          {destroys && (
            <label>
              <input
                type="checkbox"
                checked={isAgreed}
                disabled={isWaiting}
                onChange={({ target }) => setOutcome({ plan, isAgreed: target.checked })}
              />
              Destroy what is listed, for good
            </label>
          )}
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" className={destroys ? "danger" : "primary"} disabled={!maySubmit}>
            {plan ? "Apply" : "Show the plan"}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
