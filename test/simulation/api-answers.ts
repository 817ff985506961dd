/** The shapes in which the model of Kubernetes answers. */
export const ok = (value = {}) => ({ status: 200, body: JSON.stringify(value) });
export const failure = (status, message, more = {}) => ({ status, body: JSON.stringify({ message, ...more }) });
export const readyCondition = (ready) => [{ type: "Ready", status: ready ? "True" : "False" }];
