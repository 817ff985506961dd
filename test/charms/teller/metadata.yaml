name: teller
summary: An ops subordinate that reads the bank's secret.
subordinate: true
requires:
  host: { interface: juju-info, scope: container }
  ledger: { interface: ledger, limit: 1 }
