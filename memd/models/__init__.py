"""Optional language models: providers, prompts and the checks on their answers."""
