options:
  password: { type: string, default: first }
