/** A workload with storage, no port, and a command that Kubernetes must not expand. */
import { defineCharm, option } from "keelson/sdk";

export default defineCharm({
  name: "archive",
  platform: "kubernetes",
  options: { image: option.string("In place of the base image.") },
  endpoints: {},
  reconcile({ config, workload }) {
    const command = ["sh", "-c", 'echo "$0" > /data/said; trap exit TERM; sleep 9999 & wait', "$(HOME) $$"];
    const main = {
      image: config.image || workload.baseImage,
      command,
      env: { HOME: "/data" },
      mounts: { data: "/data" },
    };
    return workload.apply({ containers: { main }, storage: { data: { size: "10Mi" } } });
  },
});
