"""Every use of a private name of a dependency. pyproject.toml bounds the versions to match."""
