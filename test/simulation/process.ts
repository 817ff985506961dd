const never = () => new Promise(() => undefined);

/** The life of a simulated program. Once it is killed its timers never fire and its calls never return. */
export class Process {
  alive = true;
  /** Set to keep it from being started again. */
  held = false;
  private readonly hangUps = new Set<() => void>();
  readonly clock;

  constructor(
    private readonly world,
    private readonly onDeath: () => void,
  ) {
    this.clock = {
      now: () => world.clock.now(),
      after: (milliseconds, callback) =>
        this.alive ? world.clock.after(milliseconds, () => this.alive && callback()) : () => undefined,
    };
  }

  /** Returns the removal. */
  onKill(hangUp) {
    this.hangUps.add(hangUp);
    return () => this.hangUps.delete(hangUp);
  }

  kill() {
    if (!this.alive) return;
    this.alive = false;
    for (const hangUp of this.hangUps) hangUp();
    this.onDeath();
  }

  /** A moment at which it may crash. Returns whether it is still alive. */
  private survives(weight) {
    if (this.alive && this.world.faults.strikes("crash", weight)) this.kill();
    return this.alive;
  }

  /** `target`, with a crash possible before and after each of these methods, which take up to `latency` ms. */
  guard(target, methods, latency = 0, weight = 0.1) {
    const guarded = Object.create(target, { clock: { value: this.clock } });
    if (target.generateKey) guarded.generateKey = () => target.generateKey();
    for (const name of methods) {
      guarded[name] = async (...args) => {
        if (!this.survives(weight)) return never();
        if (latency > 0)
          await new Promise((resolve) => this.clock.after(Math.floor(this.world.random() * latency), resolve));
        const result = await target[name](...args);
        return this.survives(weight) ? result : never();
      };
    }
    return guarded;
  }
}
