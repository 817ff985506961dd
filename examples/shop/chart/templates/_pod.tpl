{{/* Both parts run the same image, with no privileges. */}}
{{- define "shop.container" -}}
image: {{ required "Set `image` to the shop's image." .Values.image | quote }}
ports:
  - {name: http, containerPort: 8080}
readinessProbe:
  tcpSocket: {port: http}
  periodSeconds: 2
resources:
  requests: {cpu: 20m, memory: 8Mi}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "shop.pod" -}}
automountServiceAccountToken: false
terminationGracePeriodSeconds: 5
securityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  fsGroup: 65534
  seccompProfile: {type: RuntimeDefault}
{{- end }}
