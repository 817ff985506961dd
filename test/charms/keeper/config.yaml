options:
  password: { type: string, default: "" }
