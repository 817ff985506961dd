whereabouts:
