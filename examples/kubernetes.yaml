# One control plane and two workers, on this machine.
apiVersion: keelson/v1
name: demo
engine: kubernetes
provider: local
nodeGroups:
  control:
    role: control-plane
    count: 1
  workers:
    role: worker
    count: 2
