"""Many runs: running them, storing them, and reporting on them."""
