"""The package's error and warning types."""


class SDRError(ValueError):
    """Bad data or a bad argument. The message names it and gives the remedy."""


class Unavailable(SDRError):
    """The call is sound, but does not apply to this method or to these data."""


class SDRWarning(UserWarning):
    """The fit went ahead, but not quite as it was asked for."""
