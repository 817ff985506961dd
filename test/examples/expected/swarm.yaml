applications:
  - certificates:
      admin:
        authority: docker
        commonName: keelson:manager:{node}
        usages:
          - client
      api:
        authority: docker
        commonName: "{node}"
        names:
          - "{node}"
          - "{address}"
          - "{outside}"
          - localhost
          - 127.0.0.1
        usages:
          - server
    charm: swarm-manager
    config:
      address-pool: 10.244.0.0/16
      labels: ""
    group: managers
    life: alive
    name: managers
  - certificates: {}
    charm: swarm-worker
    config:
      labels: ""
      max-unavailable: 1
    group: workers
    life: alive
    name: workers
  - certificates: {}
    charm: docker
    config: {}
    life: alive
    name: docker
artifacts:
  - node
  - keelson-agent
plan:
  - action: add
    detail: swarm on local
    kind: cluster
    name: sim
  - action: add
    detail: control-plane
    kind: machine
    name: managers-0
  - action: add
    detail: worker
    kind: machine
    name: workers-0
  - action: add
    detail: worker
    kind: machine
    name: workers-1
  - action: add
    detail: swarm-manager
    kind: application
    name: managers
    part: node group
  - action: add
    detail: swarm-worker
    kind: application
    name: workers
    part: node group
  - action: add
    detail: docker
    kind: application
    name: docker
    part: component
  - action: add
    detail: swarm-managers
    kind: relation
    name: managers:peers
    part: wiring
  - action: add
    detail: swarm
    kind: relation
    name: managers:swarm workers:swarm
    part: wiring
  - action: add
    detail: docker
    kind: relation
    name: managers:docker docker:node
    part: wiring
  - action: add
    detail: docker
    kind: relation
    name: workers:docker docker:node
    part: wiring
relations:
  - ends:
      - application: managers
        cleansUp: true
        endpoint: peers
        role: peer
        shares: []
    id: "0"
    interface: swarm-managers
    life: alive
    scope: global
  - ends:
      - application: managers
        cleansUp: true
        endpoint: swarm
        role: provider
        shares: []
      - application: workers
        cleansUp: false
        endpoint: swarm
        role: requirer
        shares:
          - labels
          - cloud
          - max-unavailable
    id: "1"
    interface: swarm
    life: alive
    scope: global
  - ends:
      - application: managers
        cleansUp: false
        endpoint: docker
        role: provider
        shares:
          - docker-extra-args
          - file-settings
      - application: docker
        cleansUp: false
        endpoint: node
        role: requirer
        shares: []
    id: "2"
    interface: docker
    life: alive
    scope: container
  - ends:
      - application: workers
        cleansUp: false
        endpoint: docker
        role: provider
        shares:
          - docker-extra-args
          - file-settings
      - application: docker
        cleansUp: false
        endpoint: node
        role: requirer
        shares: []
    id: "3"
    interface: docker
    life: alive
    scope: container
spec:
  apiVersion: keelson/v1
  engine: swarm
  name: sim
  network:
    cni: bridge
    dnsDomain: cluster.local
    podCidr: 10.244.0.0/16
    serviceCidr: 10.96.0.0/16
  nodeGroups:
    managers:
      autoRepair: false
      config: {}
      count: 1
      labels: {}
      maxUnavailable: 1
      role: control-plane
      taints: []
    workers:
      autoRepair: false
      config: {}
      count: 2
      labels: {}
      maxUnavailable: 1
      role: worker
      taints: []
  provider:
    egress: true
    type: local
units:
  - application: managers
    life: alive
    machine: managers-0
    name: managers/0
  - application: workers
    life: alive
    machine: workers-0
    name: workers/0
  - application: workers
    life: alive
    machine: workers-1
    name: workers/1
  - application: docker
    life: alive
    machine: managers-0
    name: docker/0
    principal: managers/0
  - application: docker
    life: alive
    machine: workers-0
    name: docker/1
    principal: workers/0
  - application: docker
    life: alive
    machine: workers-1
    name: docker/2
    principal: workers/1
