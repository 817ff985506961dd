name: bank
summary: An ops charm that gives each client a password, as a secret.
provides:
  ledger: ledger
peers:
  vault: bank-vault
