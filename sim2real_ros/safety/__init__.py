"""What may reach the motors. Imports only `robot` and NumPy, and takes time as an argument."""
