// Wellworn's plugin for opencode. `wellworn setup` writes this file, and `--undo` removes it.
const COMMAND = ["wellworn", "hook", "--harness", "opencode"]

export const Wellworn = async () => ({})
