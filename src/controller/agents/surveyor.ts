import type { Surveys } from "../../model/plan/situation.ts";
import type { Survey } from "../../model/safety.ts";
import type { Machine } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import type { Agents } from "./agents.ts";

/** Asks a cluster's agents how things stand now. Their reports may be half a minute old, which is too old to destroy by. */
export class Surveyor {
  constructor(
    private readonly agents: Pick<Agents, "surveyLineOf">,
    private readonly statuses: { awaitAgents(state: State): Promise<void> },
  ) {}

  async survey(state: State, machines: readonly Machine[] = state.all("machine")): Promise<Surveys> {
    const { uuid } = state.cluster;
    await this.statuses.awaitAgents(state);
    const surveys = new Map<string, Survey>();
    const ask = async ({ name, poweredOff }: Machine): Promise<void> => {
      const survey = poweredOff ? undefined : await this.agents.surveyLineOf(uuid, name)?.ask();
      if (survey) surveys.set(name, survey);
    };
    await Promise.all(machines.map(ask));
    return surveys;
  }
}
