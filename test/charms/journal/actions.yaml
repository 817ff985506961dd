history:
  description: The hooks so far.
time-tool:
  params:
    calls: { type: integer, default: 100 }
refuse:
