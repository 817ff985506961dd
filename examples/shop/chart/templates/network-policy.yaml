apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: from-the-ingress
spec:
  podSelector:
    matchExpressions:
      - {key: app, operator: In, values: [front, orders]}
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ .Values.gateway.namespace | quote }}}
      ports:
        - {port: http}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: front-to-orders
spec:
  podSelector:
    matchLabels: {app: front}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app: orders}
      ports:
        - {port: http}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: orders-from-front
spec:
  podSelector:
    matchLabels: {app: orders}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: front}
      ports:
        - {port: http}
