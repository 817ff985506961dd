name: keeper
summary: Makes up a password for each place in which a charm can keep one, unless it finds one there.
peers:
  ring: keeper-ring
