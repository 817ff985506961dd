import type { ClusterHandle } from "../../provider.ts";

const mostNamed = 6;

/** Says in one line what Heat is working on, however many stacks that is. */
export class StackProgress {
  private readonly stacks = new Map<string, { readonly status: string; readonly subjects: readonly string[] }>();

  /** With no status, the stack is no longer waited for. */
  show(cluster: Pick<ClusterHandle, "report">, stack: string, status = "", subjects: readonly string[] = []): void {
    if (status) this.stacks.set(stack, { status, subjects });
    else this.stacks.delete(stack);
    const byStatus = new Map<string, string[]>();
    for (const each of this.stacks.values())
      byStatus.set(each.status, [...(byStatus.get(each.status) ?? []), ...each.subjects]);
    const lines = [...byStatus].map(([words, names]) => {
      const more = names.length > mostNamed ? ` and ${names.length - mostNamed} more` : "";
      return names.length > 0 ? `${words}: ${names.slice(0, mostNamed).join(", ")}${more}` : words;
    });
    cluster.report("stacks", lines.join("; "));
  }
}
