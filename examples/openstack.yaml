# On a cloud that has Heat. Put in its names, and check them with `keelson doctor`.
apiVersion: keelson/v1
name: cloud
engine: kubernetes # or swarm
provider:
  type: openstack
  cloud: mycloud # from clouds.yaml; leave it out to use the OS_ variables
  externalNetwork: public
  loadBalancer: true # needs Octavia
  settings:
    allowed_cidrs: 192.0.2.0/24 # who may reach SSH and the API, this machine among them
nodeGroups:
  control:
    role: control-plane
    count: 3
    flavor: m1.medium
    image: debian-12
  workers:
    role: worker
    count: 2
    flavor: m1.large
    image: debian-12
    volumeSize: 50Gi
    autoRepair: true
