/** The names under which the trail records who did something. */

export const userActor = (name: string): string => `user-${name}`;

/** Failed logins are all recorded under this one name, so that a guesser can push out nothing but other failures. */
export const strangerActor = "stranger";
