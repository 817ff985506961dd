name: custodian
summary: An ops charm that keeps a key which expires, lends it, and reads a user's secret.
provides:
  lender: { interface: key }
requires:
  borrower: { interface: key }
