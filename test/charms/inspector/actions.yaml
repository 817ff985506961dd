creds:
