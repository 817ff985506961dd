# A Kubernetes cluster with two related applications in pods, and one on its machines.
name: apps
nodeGroups:
  control: { role: control-plane }
  workers: { role: worker, count: 2 }
applications:
  motd: { charm: ./charms/motd, to: workers, options: { text: hello } }
  web: { charm: ./charms/web, scale: 2 }
  cache: { charm: ./charms/cache }
relations:
  - [web:cache, cache:cache]
