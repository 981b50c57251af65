"""The package's exceptions. Their fields are in `args`, so that they pickle."""


class FilterError(Exception):
    """The base of the exceptions that this package defines."""

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""


class FilterFullError(FilterError):
    """An insert exceeded the capacity in distinct keys. Every inserted key is retained."""

    @property
    def inserted(self) -> int:
        """The number of leading rows of the batch that were inserted, including nulls."""
        return int(self.args[1])

    @property
    def capacity(self) -> int:
        """The filter's capacity in distinct keys."""
        return int(self.args[2])


class AbsentKeyError(FilterError, KeyError):
    """A key to remove is not in the filter, so nothing was removed."""

    @property
    def position(self) -> int:
        """The index of the first absent key in the batch, or 0 for `remove`."""
        return int(self.args[1])


class BadFileError(FilterError, ValueError):
    """The bytes are not a filter, are corrupt, or have an unsupported kind or version."""
