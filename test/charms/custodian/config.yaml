options:
  login: { type: secret, description: A user's secret with a password. }
  reboot: { type: boolean, default: false, description: Reboot the machine once. }
