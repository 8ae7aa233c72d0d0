"""How audio and the results of stages get into a state: a recipe's result, the inbox, a stream, another model."""
