options:
  letter: { type: secret, description: A secret with the key "word". }
  jammed: { type: string, default: "no", description: With "yes" the hook config-changed fails. }
