applications:
  - certificates:
      member:
        authority: etcd
        commonName: "{node}"
        names:
          - "{node}"
          - "{address}"
          - 127.0.0.1
        usages:
          - server
          - client
    charm: etcd
    config:
      version: 3.7.4
    group: control
    life: alive
    name: etcd
  - certificates:
      admin:
        authority: kubernetes
        commonName: keelson:control-plane:{node}
        organization: system:masters
        usages:
          - client
      apiserver:
        authority: kubernetes
        commonName: kube-apiserver
        names:
          - kubernetes
          - kubernetes.default
          - kubernetes.default.svc
          - kubernetes.default.svc.cluster.local
          - 10.96.0.1
          - localhost
          - 127.0.0.1
          - "{node}"
          - "{address}"
          - "{outside}"
        usages:
          - server
      apiserver-client:
        authority: kubernetes
        commonName: kube-apiserver
        usages:
          - client
      etcd-client:
        authority: etcd
        commonName: kube-apiserver
        usages:
          - client
      front-proxy-client:
        authority: front-proxy
        commonName: front-proxy-client
        usages:
          - client
      kube-controller-manager:
        authority: kubernetes
        commonName: system:kube-controller-manager
        usages:
          - client
      kube-proxy:
        authority: kubernetes
        commonName: system:kube-proxy
        usages:
          - client
      kube-scheduler:
        authority: kubernetes
        commonName: system:kube-scheduler
        usages:
          - client
      kubelet:
        authority: kubernetes
        commonName: "{node}"
        names:
          - "{node}"
          - "{address}"
        usages:
          - server
      kubelet-client:
        authority: kubernetes
        commonName: system:node:{node}
        organization: system:nodes
        usages:
          - client
      loopback:
        authority: kubernetes
        commonName: localhost
        names:
          - localhost
          - 127.0.0.1
        usages:
          - server
      network-policy:
        authority: kubernetes
        commonName: keelson:network-policy:{node}
        organization: keelson:network-policy
        usages:
          - client
    charm: kubernetes-control-plane
    config:
      cloud: openstack
      dedicated: true
      default-cni: ""
      external-network: false
      labels: ""
      max-unavailable: 1
      network-policy: true
      pod-cidr: 10.244.0.0/16
      service-cidr: 10.96.0.0/16
      taints: ""
      version: 1.37.2
    group: control
    life: alive
    name: control
  - certificates:
      kubelet:
        authority: kubernetes
        commonName: "{node}"
        names:
          - "{node}"
          - "{address}"
        usages:
          - server
    charm: kubernetes-worker
    config:
      cloud: openstack
      default-cni: ""
      external-network: false
      labels: ""
      max-unavailable: 1
      network-policy: true
      pod-cidr: 10.244.0.0/16
      service-cidr: 10.96.0.0/16
      taints: ""
      version: 1.37.2
    group: workers
    life: alive
    name: workers
  - certificates:
      admin:
        authority: kubernetes
        commonName: keelson:coredns:{node}
        organization: system:masters
        usages:
          - client
    charm: coredns
    config:
      address: 10.96.0.10
      domain: cluster.local
      external-network: false
      replicas: 2
      version: 1.14.6
    group: control
    life: alive
    name: coredns
  - certificates: {}
    charm: containerd
    config:
      cni-version: 1.9.1
      coredns-version: 1.14.6
      external-network: false
      pause-version: 3.10.2
      runc-version: 1.5.3
      version: 2.4.2
    life: alive
    name: containerd
  - certificates: {}
    charm: vxlan
    config:
      cidr: 10.244.0.0/16
      service-cidr: 10.96.0.0/16
    life: alive
    name: vxlan
artifacts:
  - node
  - keelson-agent
  - keelson-token-webhook
  - kube-apiserver@1.37.2
  - kube-controller-manager@1.37.2
  - kube-scheduler@1.37.2
  - kubelet@1.37.2
  - kube-proxy@1.37.2
  - kubectl@1.37.2
  - etcd@3.7.4
  - etcdctl@3.7.4
  - etcdutl@3.7.4
  - containerd@2.4.2
  - containerd-shim-runc-v2@2.4.2
  - ctr@2.4.2
  - runc@1.5.3
  - cni-bridge@1.9.1
  - cni-host-local@1.9.1
  - cni-loopback@1.9.1
  - cni-portmap@1.9.1
  - pause-image@3.10.2
  - coredns-image@1.14.6
  - keelson-network-policy
plan:
  - action: add
    detail: kubernetes 1.37.2 on openstack
    kind: cluster
    name: sim
  - action: add
    detail: control-plane
    kind: machine
    name: control-0
  - action: add
    detail: control-plane
    kind: machine
    name: control-1
  - action: add
    detail: control-plane
    kind: machine
    name: control-2
  - action: add
    detail: worker
    kind: machine
    name: workers-0
  - action: add
    detail: worker
    kind: machine
    name: workers-1
  - action: add
    detail: etcd
    kind: application
    name: etcd
    part: component
  - action: add
    detail: kubernetes-control-plane
    kind: application
    name: control
    part: node group
  - action: add
    detail: kubernetes-worker
    kind: application
    name: workers
    part: node group
  - action: add
    detail: coredns
    kind: application
    name: coredns
    part: component
  - action: add
    detail: containerd
    kind: application
    name: containerd
    part: component
  - action: add
    detail: vxlan
    kind: application
    name: vxlan
    part: component
  - action: add
    detail: etcd-cluster
    kind: relation
    name: etcd:cluster
    part: wiring
  - action: add
    detail: kube-control-plane
    kind: relation
    name: control:peers
    part: wiring
  - action: add
    detail: etcd
    kind: relation
    name: etcd:db control:etcd
    part: wiring
  - action: add
    detail: kube-dns
    kind: relation
    name: coredns:dns-provider control:dns-provider
    part: wiring
  - action: add
    detail: kube-control
    kind: relation
    name: control:kube-control workers:kube-control
    part: wiring
  - action: add
    detail: container-runtime
    kind: relation
    name: control:container-runtime containerd:node
    part: wiring
  - action: add
    detail: container-runtime
    kind: relation
    name: workers:container-runtime containerd:node
    part: wiring
  - action: add
    detail: pod-network
    kind: relation
    name: control:pod-network vxlan:pod-network
    part: wiring
  - action: add
    detail: kubernetes-cni
    kind: relation
    name: control:cni vxlan:cni
    part: wiring
  - action: add
    detail: kubernetes-cni
    kind: relation
    name: workers:cni vxlan:cni
    part: wiring
relations:
  - ends:
      - application: etcd
        cleansUp: true
        endpoint: cluster
        role: peer
        shares: []
    id: "0"
    interface: etcd-cluster
    life: alive
    scope: global
  - ends:
      - application: control
        cleansUp: true
        endpoint: peers
        role: peer
        shares: []
    id: "1"
    interface: kube-control-plane
    life: alive
    scope: global
  - ends:
      - application: etcd
        cleansUp: false
        endpoint: db
        role: provider
        shares: []
      - application: control
        cleansUp: false
        endpoint: etcd
        role: requirer
        shares: []
    id: "2"
    interface: etcd
    life: alive
    scope: container
  - ends:
      - application: coredns
        cleansUp: false
        endpoint: dns-provider
        role: provider
        shares: []
      - application: control
        cleansUp: false
        endpoint: dns-provider
        role: requirer
        shares: []
    id: "3"
    interface: kube-dns
    life: alive
    scope: container
  - ends:
      - application: control
        cleansUp: true
        endpoint: kube-control
        role: provider
        shares: []
      - application: workers
        cleansUp: false
        endpoint: kube-control
        role: requirer
        shares:
          - labels
          - taints
          - cloud
          - max-unavailable
    id: "4"
    interface: kube-control
    life: alive
    scope: global
  - ends:
      - application: control
        cleansUp: false
        endpoint: container-runtime
        role: provider
        shares:
          - containerd-settings
          - file-settings
      - application: containerd
        cleansUp: false
        endpoint: node
        role: requirer
        shares: []
    id: "5"
    interface: container-runtime
    life: alive
    scope: container
  - ends:
      - application: workers
        cleansUp: false
        endpoint: container-runtime
        role: provider
        shares:
          - containerd-settings
          - file-settings
      - application: containerd
        cleansUp: false
        endpoint: node
        role: requirer
        shares: []
    id: "6"
    interface: container-runtime
    life: alive
    scope: container
  - ends:
      - application: control
        cleansUp: false
        endpoint: pod-network
        role: provider
        shares: []
      - application: vxlan
        cleansUp: false
        endpoint: pod-network
        role: requirer
        shares: []
    id: "7"
    interface: pod-network
    life: alive
    scope: global
  - ends:
      - application: control
        cleansUp: false
        endpoint: cni
        role: provider
        shares: []
      - application: vxlan
        cleansUp: false
        endpoint: cni
        role: requirer
        shares: []
    id: "8"
    interface: kubernetes-cni
    life: alive
    scope: container
  - ends:
      - application: workers
        cleansUp: false
        endpoint: cni
        role: provider
        shares: []
      - application: vxlan
        cleansUp: false
        endpoint: cni
        role: requirer
        shares: []
    id: "9"
    interface: kubernetes-cni
    life: alive
    scope: container
spec:
  apiVersion: keelson/v1
  engine: kubernetes
  name: sim
  network:
    cni: vxlan
    dnsDomain: cluster.local
    podCidr: 10.244.0.0/16
    serviceCidr: 10.96.0.0/16
  nodeGroups:
    control:
      autoRepair: false
      config: {}
      count: 3
      flavor: m1.medium
      image: debian-12
      labels: {}
      maxUnavailable: 1
      role: control-plane
      taints: []
    workers:
      autoRepair: true
      config: {}
      count: 2
      flavor: m1.large
      image: debian-12
      labels: {}
      maxUnavailable: 1
      role: worker
      taints: []
      volumeSize: 50Gi
  provider:
    cloud: mycloud
    externalNetwork: public
    floatingIps: true
    loadBalancer: true
    settings:
      allowed_cidrs: 192.0.2.0/24
    ssh: {}
    type: openstack
  version: 1.37.2
units:
  - application: etcd
    life: alive
    machine: control-0
    name: etcd/0
  - application: etcd
    life: alive
    machine: control-1
    name: etcd/1
  - application: etcd
    life: alive
    machine: control-2
    name: etcd/2
  - application: control
    life: alive
    machine: control-0
    name: control/0
  - application: control
    life: alive
    machine: control-1
    name: control/1
  - application: control
    life: alive
    machine: control-2
    name: control/2
  - application: workers
    life: alive
    machine: workers-0
    name: workers/0
  - application: workers
    life: alive
    machine: workers-1
    name: workers/1
  - application: coredns
    life: alive
    machine: control-0
    name: coredns/0
  - application: coredns
    life: alive
    machine: control-1
    name: coredns/1
  - application: coredns
    life: alive
    machine: control-2
    name: coredns/2
  - application: containerd
    life: alive
    machine: control-0
    name: containerd/0
    principal: control/0
  - application: containerd
    life: alive
    machine: control-1
    name: containerd/1
    principal: control/1
  - application: containerd
    life: alive
    machine: control-2
    name: containerd/2
    principal: control/2
  - application: containerd
    life: alive
    machine: workers-0
    name: containerd/3
    principal: workers/0
  - application: containerd
    life: alive
    machine: workers-1
    name: containerd/4
    principal: workers/1
  - application: vxlan
    life: alive
    machine: control-0
    name: vxlan/0
    principal: control/0
  - application: vxlan
    life: alive
    machine: control-1
    name: vxlan/1
    principal: control/1
  - application: vxlan
    life: alive
    machine: control-2
    name: vxlan/2
    principal: control/2
  - application: vxlan
    life: alive
    machine: workers-0
    name: vxlan/3
    principal: workers/0
  - application: vxlan
    life: alive
    machine: workers-1
    name: vxlan/4
    principal: workers/1
