"""Checks on what users pass in."""


class DataWarning(UserWarning):
    """A remark about the data that the user should read."""
