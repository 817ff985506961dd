/** A real S3 server on loopback: SeaweedFS, with credentials and a certificate from an authority of its own. */
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { S3Store } from "../../src/controller/backup/stores/s3.ts";
import { S3Client } from "../../src/controller/backup/stores/s3-client.ts";
import { x509Pki as pki } from "../../src/pki/certificates.ts";
import { generateKey } from "../../src/pki/keys.ts";
import { findProgram } from "../../src/system/files.ts";
import { eventually, start } from "./site.ts";
import { toolCache } from "./tool-cache.ts";

const installed = join(toolCache, "test-s3/bin/weed");

/** Its ports are fixed, since it runs only in a network namespace of the tests' own. */
export class S3Server {
  readonly directory = mkdtempSync(join(process.env.KEELSON_TEST_ROOT ?? tmpdir(), "keelson-s3-"));
  readonly caFile = join(this.directory, "ca.pem");
  readonly bucket = "ops";
  readonly settings = {
    endpoint: "https://127.0.0.1:18443",
    region: "eu-test-1",
    accessKeyId: "test-access-key",
    secretAccessKey: "test/secret+key",
    ca: "",
  };
  private running;

  /** These are the variables with which a command reaches it. */
  get env() {
    const { endpoint, region, accessKeyId, secretAccessKey } = this.settings;
    return {
      AWS_ENDPOINT_URL_S3: endpoint,
      AWS_REGION: region,
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
      AWS_SESSION_TOKEN: "",
      AWS_CA_BUNDLE: this.caFile,
    };
  }

  storeAt(path, changes = {}) {
    return new S3Store({ bucket: this.bucket, path }, { ...this.settings, ...changes });
  }

  get client() {
    return new S3Client(this.bucket, this.settings);
  }

  private async configure() {
    const { accessKeyId: accessKey, secretAccessKey: secretKey } = this.settings;
    const authority = await pki.createAuthority("test s3", Date.now());
    const key = generateKey();
    const identity = { commonName: "s3", usages: ["server"], names: ["127.0.0.1"] };
    const actions = ["Admin", "Read", "Write", "List"];
    this.settings.ca = authority.certificate;
    const files = {
      "ca.pem": authority.certificate,
      "key.pem": key.privateKey,
      "certificate.pem": await pki.sign(authority, key.publicKey, identity, Date.now(), Date.now() + 86_400_000),
      "s3.json": JSON.stringify({ identities: [{ name: "test", credentials: [{ accessKey, secretKey }], actions }] }),
    };
    for (const [name, content] of Object.entries(files)) writeFileSync(join(this.directory, name), content);
  }

  /** Returns once it takes writes. What it held before `stop` is still there. */
  async start() {
    const weed = existsSync(installed) ? installed : findProgram("weed");
    if (!weed) throw new Error("these tests need SeaweedFS: put `weed` or `micromamba` on the PATH");
    const isNew = !this.settings.ca;
    if (isNew) await this.configure();
    const flags = {
      dir: ".",
      ip: "127.0.0.1",
      "master.port": 19333,
      "master.raftHashicorp": true,
      "master.electionTimeout": "1s",
      "master.volumeSizeLimitMB": 512,
      "volume.port": 18080,
      "volume.max": 50,
      "volume.preStopSeconds": 0,
      "filer.port": 18888,
      s3: true,
      "s3.port": 18443,
      "s3.port.iceberg": 0,
      "s3.config": "s3.json",
      "s3.cert.file": "certificate.pem",
      "s3.key.file": "key.pem",
      "s3.localSocket": "s3.sock",
    };
    const command = [weed, "server", ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)];
    this.running = start(command, { cwd: this.directory, env: { PATH: process.env.PATH, HOME: this.directory } });
    const probe = async () => {
      if (isNew) await this.client.call({ method: "PUT" }).catch(() => undefined);
      await this.storeAt("").write("probe", Readable.from([Buffer.alloc(1 << 16)]));
      await buffer(this.storeAt("").read("probe"));
    };
    await eventually(probe, 90_000).catch((error) => {
      throw new Error(`${error.message}\n${this.running.output.stderr.slice(-3000)}`);
    });
  }

  async stop() {
    this.running?.child.kill("SIGKILL");
    await this.running?.ended;
  }

  async close() {
    await this.stop();
    rmSync(this.directory, { recursive: true, force: true });
  }
}
