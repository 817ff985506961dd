export class KubernetesError extends Error {
  constructor(
    /** The HTTP status is 0 when no answer came. */
    readonly status: number,
    message: string,
  ) {
    super(message);
  }

  /** Whether the same call could succeed later. Refusals are included, since roles arrive just after a start. */
  get canHeal(): boolean {
    return ![400, 405, 413, 415, 422].includes(this.status);
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is KubernetesError =>
  error instanceof KubernetesError && statuses.includes(error.status);
