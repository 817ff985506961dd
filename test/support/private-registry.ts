/** Debian's `docker-registry` behind TLS from an authority of its own. It serves the same images on two ports. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { programPath } from "../mirror/places.ts";
import { layerOf, pushImage } from "../mirror/push.ts";
import { eventually, repository, type Site, start, succeed } from "./site.ts";

const pushAddress = "127.0.0.1:5099";

export class PrivateRegistry {
  /** This one needs the login. */
  readonly host: string;
  readonly openHost: string;
  private readonly servers = [];

  /** Its authority's certificate is `ca.pem` in the site's directory. */
  constructor(
    private readonly site: Site,
    private readonly address: string,
    readonly login: { username: string; password: string },
  ) {
    this.host = `${address}:5000`;
    this.openHost = `${address}:5001`;
  }

  async open() {
    const { directory } = this.site;
    const script = `
      new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "$@"; }
      new -subj /CN=authority -keyout ca.key -out ca.pem
      new -subj /CN=registry -keyout registry.key -out registry.pem -CA ca.pem -CAkey ca.key \\
        -addext "subjectAltName=IP:$1" -addext basicConstraints=CA:FALSE
      perl -e 'print $ARGV[0], ":", crypt($ARGV[1], q($2a$04$abcdefghijklmnopqrstuu))' "$2" "$3" > htpasswd`;
    await succeed(["sh", "-ec", script, "sh", this.address, this.login.username, this.login.password], {
      cwd: directory,
    });
    const tls = { certificate: join(directory, "registry.pem"), key: join(directory, "registry.key") };
    const auth = { htpasswd: { realm: "test", path: join(directory, "htpasswd") } };
    await Promise.all([
      this.serve({ http: { addr: pushAddress } }),
      this.serve({ http: { addr: this.host, tls }, auth }),
      this.serve({ http: { addr: this.openHost, tls } }),
    ]);
  }

  private async serve(settings) {
    const storage = { filesystem: { rootdirectory: join(this.site.directory, "images") } };
    const config = this.site.write(
      `registry-${settings.http.addr}.yml`,
      JSON.stringify({ version: "0.1", storage, ...settings }),
    );
    const server = start(["setpriv", "--pdeathsig=TERM", programPath("docker-registry", "debian"), "serve", config]);
    this.servers.push(server);
    await eventually(() => {
      if (!server.output.stderr.includes("listening on")) throw new Error(`no registry: ${server.output.stderr}`);
    }, 60_000);
  }

  /** Adds an image that sleeps. `name` has no host, as in `team/app:1`, and `files` are entries of its layer. */
  async push(name, files = []) {
    const content = readFileSync(join(repository, "node_modules/.cache/test-tools/busybox"));
    const layers = [await layerOf([{ name: "busybox", content }, ...files])];
    const config = { Entrypoint: ["/busybox", "sleep", "3600"], Env: ["PATH=/bin"], Labels: { name } };
    await pushImage(`http://${pushAddress}`, name, { layers, config });
  }

  async close() {
    for (const { child } of this.servers) child.kill();
    await Promise.all(this.servers.map(({ ended }) => ended));
  }
}
