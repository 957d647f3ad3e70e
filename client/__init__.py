"""Uses what the service knows. Nothing here needs the `server` extra."""
