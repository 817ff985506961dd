name: journal
summary: Writes down every hook that it is given.
provides:
  notices: motd-notice
requires:
  db: ledger
peers:
  ring: journal-ring
