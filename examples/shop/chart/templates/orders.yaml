apiVersion: v1
kind: Secret
metadata:
  name: staff
stringData:
  password: {{ required "Set `staffPassword`." .Values.staffPassword | quote }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: orders
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      {{- include "shop.pod" . | nindent 6 }}
      containers:
        - name: orders
          command: [httpd, -f, -p, "8080", -h, /srv/orders]
          {{- include "shop.container" . | nindent 10 }}
          volumeMounts:
            - {name: orders, mountPath: /data}
            - {name: staff, mountPath: /etc/staff}
      volumes:
        - name: orders
          persistentVolumeClaim: {claimName: orders}
        - name: staff
          secret: {secretName: staff}
---
apiVersion: v1
kind: Service
metadata:
  name: orders
spec:
  selector: {app: orders}
  ports:
    - {port: 80, targetPort: http}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: orders
spec:
  parentRefs:
    - {name: {{ .Values.gateway.name | quote }}, namespace: {{ .Values.gateway.namespace | quote }}}
  hostnames: [{{ printf "orders.%s" .Values.host | quote }}]
  rules:
    - matches:
        - path: {type: Exact, value: /cgi-bin/list}
      backendRefs:
        - {name: orders, port: 80}
