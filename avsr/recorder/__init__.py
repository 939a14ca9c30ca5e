"""A local page that prompts a subject, and records a corpus through the browser."""
