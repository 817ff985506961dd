name: bank
summary: An ops charm that gives each client a password, as a secret.
provides:
  ledger: { interface: ledger }
peers:
  vault: { interface: bank-vault }
