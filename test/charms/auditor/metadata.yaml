name: auditor
summary: A charms.reactive charm with an Endpoint class.
requires:
  ledger: { interface: ledger }
