"""The Lightning stages that estimate a model, and the recipe that runs them in order."""
