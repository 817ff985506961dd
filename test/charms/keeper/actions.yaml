show:
  description: The option, and the passwords.
