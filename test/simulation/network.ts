/** A connection as TCP gives one: messages arrive in order, late or twice, until it breaks and the rest are lost. */
export function connectionPair(world, processes) {
  const ends = processes.map((process) => ({
    process,
    arrival: 0,
    open: true,
    onMessage: undefined,
    onClose: undefined,
  }));
  const deliver = (end, action, delay = 1) => {
    end.arrival = Math.max(end.arrival, world.clock.now() + delay);
    world.clock.after(end.arrival - world.clock.now(), () => end.open && end.process?.alive !== false && action());
  };
  let broken = false;
  const shut = (end, delay) =>
    deliver(
      end,
      () => {
        end.open = false;
        end.onClose();
      },
      delay,
    );
  const sever = (delay = 1) => {
    if (broken) return;
    broken = true;
    for (const forget of forgets) forget();
    for (const end of ends) shut(end, delay);
  };
  const forgets = processes.filter(Boolean).map((process) => process.onKill(sever));
  // Only agents' connections misbehave. A user's command is not safe to repeat, and nothing repeats it.
  const isAgents = processes.every(Boolean);
  return ends.map((end, index) => ({
    send(message) {
      if (broken) return;
      // Half of the breaks are silent for long enough that only the heartbeat finds them.
      if (isAgents && world.faults.strikes("drop")) return sever(world.random() < 0.5 ? 1 : 45_000);
      const other = ends[1 - index];
      const copies = isAgents && !message.includes('"Login"') && world.faults.strikes("repeat") ? 2 : 1;
      const delay = isAgents && world.faults.strikes("delay") ? Math.floor(world.random() * 8000) : 1;
      for (let copy = 0; copy < copies; copy++) deliver(other, () => other.onMessage(message), delay);
    },
    close() {
      if (!broken) return sever();
      // An end that gives up on a silent connection knows so at once.
      end.arrival = 0;
      shut(end, 0);
    },
    listen(onMessage, onClose) {
      Object.assign(end, { onMessage, onClose });
    },
  }));
}
