/** A small chart, and a chart repository behind TLS and a login. */
import { once } from "node:events";
import { mkdirSync, readFileSync } from "node:fs";
import { createServer } from "node:https";
import { dirname, join } from "node:path";
import type { Site } from "./site.ts";

const templates = {
  "web.yaml": `{{- if .Values.image }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  minReadySeconds: {{ .Values.minReadySeconds | default 0 }}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: {{ .Values.image }}
          {{- if .Values.claim }}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: {{ .Values.claim }}}}]
          {{- end }}
{{- end }}`,
  "claim.yaml": `{{- if .Values.claim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Values.claim }}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
{{- end }}`,
  "secret.yaml": `{{- if .Values.quote }}{{ fail (printf "the password %s is too weak" .Values.login.password) }}{{ end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  password: {{ .Values.login.password | quote }}
  version: {{ .Chart.Version | quote }}`,
};

export function writeFiles(site: Site, folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(site.directory, folder, path)), { recursive: true });
    site.write(join(folder, path), content);
  }
  return join(site.directory, folder);
}

export function writeChart(site: Site, folder, version = "1.0.0", more = {}) {
  return writeFiles(site, folder, {
    "Chart.yaml": { apiVersion: "v2", name: "shop", version },
    "values.yaml": { login: { password: "none" } },
    ...Object.fromEntries(Object.entries(templates).map(([name, text]) => [`templates/${name}`, text])),
    ...more,
  });
}

/** Serves a folder with the certificate that a `PrivateRegistry` has made. Returns a function that stops it. */
export async function serveRepository(site: Site, folder, address, port, { username, password }) {
  const read = (...path) => readFileSync(join(site.directory, ...path));
  const server = createServer({ cert: read("registry.pem"), key: read("registry.key") }, (request, response) => {
    if (request.headers.authorization !== `Basic ${btoa(`${username}:${password}`)}`)
      return response.writeHead(401).end();
    try {
      response.end(read(folder, request.url));
    } catch {
      response.writeHead(404).end();
    }
  });
  await once(server.listen(port, address), "listening");
  return () => server.close().closeAllConnections();
}
