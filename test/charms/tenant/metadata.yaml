name: tenant
summary: A shell charm for HAProxy that takes an Ubuntu server for granted.
series: [jammy, noble]
