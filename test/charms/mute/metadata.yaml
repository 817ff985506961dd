name: mute
summary: Sets no status of its own, and prints as much as it is told to.
