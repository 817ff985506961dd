/** A model of Keystone. A token is written `user/project/role,role`. The real one is in test/openstack. */
export class FakeKeystone {
  /** Every token that the controller has sent here. */
  readonly seen = [];
  readonly trusts = new Map();
  /** This is awaited when a trust has been made, and before its id is returned. */
  afterCreating = async () => undefined;
  isDown = false;
  private lastId = 0;

  serviceFor(login) {
    return {
      logIn: async () => login.user.name,
      validate: async (token) => {
        this.seen.push(token);
        const [user, project, roles] = token.split("/");
        if (roles === undefined) return undefined;
        return { user, project: project || undefined, roles: roles.split(",").map((name) => ({ id: name, name })) };
      },
      createTrust: async (_, request) => {
        const id = `trust-${++this.lastId}`;
        this.trusts.set(id, request);
        await this.afterCreating();
        return id;
      },
      findTrust: async (mark) => [...this.trusts].find(([, trust]) => trust.mark === mark)?.[0],
      givesTokens: async (id) => this.trusts.has(id),
      deleteTrust: async (id) => {
        if (this.isDown) throw new Error("Keystone does not answer");
        return this.trusts.delete(id);
      },
    };
  }
}
