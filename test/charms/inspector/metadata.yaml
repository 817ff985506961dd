name: inspector
summary: Reaches the Kubernetes API through upstream's kube-control library.
requires:
  kube-control: { interface: kube-control }
