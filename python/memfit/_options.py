"""Converts keyword arguments to the options of the C API."""


def format_options(**options: object) -> list[str]:
    """Formats options as the C API's NAME=VALUE strings, leaving out those that are None."""
    return [f"{name}={value}" for name, value in options.items() if value is not None]
