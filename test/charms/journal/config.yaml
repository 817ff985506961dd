options:
  notice: { type: string, default: "Journal at work." }
  fail: { type: string, description: The hook that is to fail. }
