# One manager and two workers, on this machine.
apiVersion: keelson/v1
name: swarm
engine: swarm
provider: local
nodeGroups:
  managers:
    role: manager
    count: 1
  workers:
    role: worker
    count: 2
