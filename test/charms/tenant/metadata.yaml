name: tenant
summary: A shell charm for HAProxy that takes an Ubuntu server for granted.
series: [jammy, noble]
storage:
  notes: { type: filesystem, location: /srv/notes, multiple: { range: 0-1 } }
