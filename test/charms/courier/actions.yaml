knock:
  description: Logs a line, and waits for the file /run/door.
