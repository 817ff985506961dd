options:
  prefix: { type: string, default: "" }
