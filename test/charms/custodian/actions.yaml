issue:
  description: Give the key a lifetime.
  params:
    seconds: { type: integer, default: 3600 }
inspect:
  description: Say what the hook tools say.
