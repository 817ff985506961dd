name: label
subordinate: true
requires:
  host: { interface: juju-info, scope: container }
storage:
  ink: { type: filesystem }
resources:
  text: { type: file, filename: text }
