"""What every layer uses: arrays, parameter checks, memory and optional dependencies."""
