clients:
  params:
    prefix: { type: string }
  required: [prefix]
