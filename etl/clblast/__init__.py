"""What CLBlast means: its names, kernels, lookup and tuner rules."""
