# Three hosts of your own. Put in their names, and check them with `keelson doctor`.
apiVersion: keelson/v1
name: lab
engine: kubernetes # or swarm
provider:
  type: ssh # logs in as `ssh HOST` would, jump hosts included
  user: ubuntu # needs sudo with no password
nodeGroups:
  control:
    role: control-plane
    hosts: [node1.example]
  workers:
    role: worker
    hosts: [node2.example, admin@node3.example:2222]
# network:
#   proxy: {http: "http://proxy.example:3128", https: "http://proxy.example:3128", noProxy: [.example]}
