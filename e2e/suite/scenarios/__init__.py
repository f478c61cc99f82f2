"""A scenario is a function of the world; `runner` lists them in order."""
