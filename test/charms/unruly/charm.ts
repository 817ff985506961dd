import { active, defineCharm, option } from "keelson/sdk";

export default defineCharm({
  name: "unruly",
  options: { mood: option.choice("How it misbehaves.", ["calm", "throw", "exit", "spin", "steal"]) },
  endpoints: {},
  async reconcile({ config: { mood }, host }) {
    if (mood === "throw") throw new Error("a tantrum");
    if (mood === "exit") process.exit(7);
    while (mood === "spin");
    const name = mood === "steal" ? "kubelet" : "unruly";
    await host.service({ name, description: "Sleeps", command: ["/bin/sleep", "infinity"] });
    return active();
  },
});
