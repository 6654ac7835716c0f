"""Defines, trains and exports the models that radar-stream runs. Needs the `train` extra."""
