"""Models CLBlast: its names and kernels, how it looks up parameters, and how its tuners work."""
