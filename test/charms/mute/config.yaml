options:
  verdict: { type: string, description: "What the leader says of the application, as a status and a message." }
  noise: { type: int, default: 0, description: How many bytes to print without a newline. }
