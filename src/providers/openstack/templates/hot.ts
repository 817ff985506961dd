/** Heat's template language, as far as these templates use it. They are sent as JSON, so no value is ever parsed as YAML. */
export interface Parameter {
  readonly type: "string" | "number" | "boolean" | "comma_delimited_list" | "json";
  readonly default?: unknown;
  readonly description?: string;
  readonly hidden?: boolean;
  readonly constraints?: readonly object[];
}

export interface Resource {
  readonly type: string;
  readonly properties: Readonly<Record<string, unknown>>;
}

export interface Template {
  readonly heat_template_version: string;
  readonly description: string;
  readonly parameters: Readonly<Record<string, Parameter>>;
  readonly conditions?: Readonly<Record<string, object>>;
  readonly resources: Readonly<Record<string, Resource>>;
  readonly outputs: Readonly<Record<string, { readonly value: unknown }>>;
}

export function template({
  outputs,
  ...parts
}: Omit<Template, "heat_template_version" | "outputs"> & { outputs: Record<string, unknown> }): Template {
  const wrapped = Object.entries(outputs).map(([name, value]) => [name, { value }]);
  return { heat_template_version: "2018-08-31", ...parts, outputs: Object.fromEntries(wrapped) };
}

export const param = (name: string): object => ({ get_param: name });
export const ref = (resource: string): object => ({ get_resource: resource });
export const attr = (...path: (string | number)[]): object => ({ get_attr: path });
export const when = (condition: string, then: unknown, otherwise: unknown): object => ({
  if: [condition, then, otherwise],
});
export const differs = (name: string, value: unknown): object => ({ not: { equals: [param(name), value] } });
/** An environment file turns what is not wanted into a resource whose every attribute is null. */
export const firstOf = (data: readonly object[]): object => ({
  yaql: { expression: "$.data.where($).first(null)", data },
});

export const string: Parameter = { type: "string" };
export const optional: Parameter = { type: "string", default: "" };
export const number: Parameter = { type: "number" };
export const list: Parameter = { type: "comma_delimited_list", default: [] };
