/** All that a charm can do to its machine. Every call is idempotent: it changes only what differs. */

/** Holds the images and containers of whichever runtime there is, apart from any that the host had before. */
export const runtimeData = "/var/lib/keelson/runtime";

/** The kernel's label on an address that floats among machines, and so is no machine's own. */
export const floatingLabel = "keelson-api";

export interface FileSpec {
  readonly path: string;
  readonly content: string;
  /** The permission bits, which are 0o644 by default. */
  readonly mode?: number;
  /** A service's large file may give a short text that changes whenever its content does, which is then not hashed. */
  readonly stamp?: string;
}

export interface HttpRequest {
  readonly url: string;
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string;
  /** The authority to trust, and a key with its certificate to present. Both are PEM. */
  readonly tls?: { readonly ca: string; readonly identity?: string };
  /** A Unix socket to connect to, in place of the URL's host. */
  readonly socket?: string;
  /** The time limit in milliseconds, which is 10 s by default. */
  readonly timeout?: number;
}

/** The body of the response to a request that got none in time. Its status is 0. */
export const timedOut = "timed out";

/** Status 0 means that no answer came, and the body says why. */
export interface HttpResponse {
  readonly status: number;
  /** Their names are in lower case. */
  readonly headers?: Readonly<Record<string, string>>;
  readonly body: string;
}

export interface CommandResult {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

export interface Certificate {
  /** The file that holds both the key and the certificate. */
  readonly path: string;
  readonly caPath: string;
  /** The contents of those two files. */
  readonly identity: string;
  readonly ca: string;
}

export interface User {
  readonly name: string;
  readonly id: number;
}

export interface ServiceSpec {
  readonly name: string;
  readonly description: string;
  readonly command: readonly string[];
  /** The name of the user that it runs as, which is root by default. */
  readonly user?: string;
  /** The type is `exec` by default. A `oneshot` service sets something up, at each boot. */
  readonly type?: "exec" | "notify" | "oneshot";
  /** The service restarts when any of these files changes. */
  readonly files?: readonly FileSpec[];
  /**
   * These are written in place of the `files` with the same paths, and add what the service can take in as it runs. When
   * only that changes, the charm writes the file itself before it asks for the service, which is then not restarted.
   */
  readonly amended?: readonly FileSpec[];
  readonly certificates?: readonly Certificate[];
  /**
   * If it does not come up after a change, it goes back to its previous unit and files, and the unit is `blocked`.
   * These paths among `files` never go back, and nor do its certificates: the previous ones may have been revoked.
   */
  readonly credentials?: readonly string[];
  /** It may also go back to its previous program. Leave this out if a newer one may rewrite the data on the disk. */
  readonly downgradable?: boolean;
  /** It also goes back if it runs this many milliseconds without turning healthy. By default only crashes count. */
  readonly startTimeout?: number;
  /** How long it must stay healthy on new settings to have come up. Default 2 s if all that is known is that it runs, else 0. */
  readonly settlingTime?: number;
  /** When these files or the stamp change, `command` is run in place of a restart. That needs no permit. */
  readonly reload?: {
    readonly command: readonly string[] | "SIGHUP" | "SIGUSR2";
    readonly files: readonly FileSpec[];
    readonly stamp?: string;
  };
  readonly after?: readonly string[];
  /** At a boot, these units start only once this service has. */
  readonly before?: readonly string[];
  /** The service starts after these units too, and never without them. */
  readonly requires?: readonly string[];
  /** Commands for root to run before each start. They may fail. */
  readonly prepare?: readonly (readonly string[])[];
  /** The service reaches the outside, so it is given the cluster's proxy. */
  readonly proxied?: boolean;
  /**
   * These files are read at each start, if they exist. A change to one restarts nothing unless it is also in `files`.
   */
  readonly environmentFiles?: readonly string[];
  /** The words in this environment variable are added to the command, as they are at each start. */
  readonly argumentsFrom?: string;
  /** Further lines of the unit's `[Service]` section. */
  readonly settings?: Readonly<Record<string, string>>;
  /**
   * The service is healthy when this request is answered with 200. With none, it is healthy when systemd says that it
   * runs.
   */
  readonly health?: HttpRequest;
  /** This is called with the permit in hand, before a running service is touched. It may throw `NotReady`. */
  beforeRestart?(): Promise<void>;
}

export interface KernelNeeds {
  readonly modules?: readonly string[];
  /** The sysctls' values, by their paths under `/proc/sys`. One that this kernel does not have is passed over. */
  readonly sysctls?: Readonly<Record<string, string>>;
}

export interface NetworkParts {
  /** Each of these chains holds a rule, and every text in `rules`. A table is named as `ip kube-proxy`. */
  readonly nftables?: readonly {
    readonly table: string;
    readonly chains: readonly string[];
    readonly rules?: readonly string[];
  }[];
  /** Each of these texts is in the rules of the table, or of one chain of it, as `iptables -S` prints them. */
  readonly iptables?: readonly { readonly table: string; readonly chain?: string; readonly rules: readonly string[] }[];
  /** Each is up, and is a port of `master` and has `address` where those are given. */
  readonly links?: readonly { readonly name: string; readonly master?: string; readonly address?: string }[];
  readonly routes?: { readonly protocol: number; readonly destinations: Iterable<string> };
  /** Addresses to which there is a route, whoever made it. */
  readonly routable?: readonly string[];
}

/** What a service has set up in the kernel's network, and would not notice the loss of. */
export interface Fixture extends NetworkParts {
  /** Reads as "put back <what>" and as "waiting for <what>". No two fixtures on a machine share one. */
  readonly what: string;
  /** How many milliseconds a service that has just started may take to make it. */
  readonly patience?: number;
  /** This is called when a part is missing, at most every ten seconds. It may throw `NotReady`. */
  restore(): Promise<unknown>;
}

export interface Host {
  readonly nodeName: string;
  readonly address: string;
  /** The cloud's id of a volume that is attached for the runtime's data, if one is. */
  readonly volume: string | undefined;
  now(): number;

  read(path: string): string | undefined;
  list(directory: string): string[];
  /** Makes a file have this content. Returns whether anything had to change. */
  file(file: FileSpec): Promise<boolean>;
  remove(path: string): Promise<void>;

  /** Returns once the service is healthy with these inputs. Until then it throws `NotReady`, saying why. */
  service(spec: ServiceSpec): Promise<void>;
  removeService(name: string): Promise<void>;
  /** Restarts a service as it is. A charm asks for a `permit` first if that disrupts anything. */
  restart(name: string): Promise<void>;
  /** Loads the modules and sets the sysctls that differ, with an event for each. */
  need(needs: KernelNeeds): Promise<void>;
  /** Returns once all its parts are there, and has them put back if not. Until then it throws `NotReady`. */
  keep(fixture: Fixture): Promise<void>;
  /** Throws `NotReady` until this unit may disrupt the machine. `purpose` reads as "its turn to <purpose>". */
  permit(purpose: string): void;

  /** The path of a file that the controller supplies, such as `kubelet@1.34.3`. Only root can use it unless it `isPublic`. */
  artifact(id: string, options?: { readonly isPublic?: boolean }): Promise<string>;
  /** Installs the packages that are missing. They are given by their Debian names. */
  package(...names: string[]): Promise<void>;
  /** Where one of the packages that the built-in charms use has its chief file, which differs by distribution. */
  locate(name: string): string;
  /** A certificate from one of the application's profiles, for a key that never leaves this machine. Only root and the `owner` can read the key. */
  certificate(profile: string, options?: { readonly owner?: User }): Promise<Certificate>;
  /** Adds a system user unless there is one of that name, with this id unless it is taken. Returns the user as it is. */
  user(user: User): Promise<User>;

  /** Throws unless it exits 0, or `mayFail` is set. No shell is involved. */
  run(
    command: readonly string[],
    options?: {
      readonly mayFail?: boolean;
      readonly timeout?: number;
      readonly input?: string;
      readonly signal?: AbortSignal;
      /** The command changes nothing, and what it printed a few seconds ago will do, unless a user has asked for this pass. */
      readonly reusable?: boolean;
    },
  ): Promise<CommandResult>;
  request(request: HttpRequest): Promise<HttpResponse>;
  /** Runs the charm again whenever this streaming request delivers. It stays open for as long as each pass asks for it. */
  watch(request: HttpRequest): void;
  /** The addresses that one DNS server gives for a name; none if it does not answer. */
  lookup(name: string, server: string): Promise<string[]>;
}
