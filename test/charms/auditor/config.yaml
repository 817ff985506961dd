options:
  strict: { type: boolean, default: true }
  ratio: { type: float }
