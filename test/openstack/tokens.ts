/** Which of Keystone's tokens the stand-ins take for expired. */
export class Tokens {
  private readonly seen = new Set();
  private expired = new Set();

  note(token) {
    if (token) this.seen.add(token);
  }

  expireAll() {
    this.expired = new Set(this.seen);
  }

  check(token) {
    this.note(token);
    if (this.expired.has(token)) throw new Error("The request you have made requires authentication. (HTTP 401)");
  }
}
