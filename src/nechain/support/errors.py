"""Every error that nechain raises on purpose. The CLI prints these without a traceback."""


class NechainError(Exception):
    """The root of nechain's errors. The message names the cause."""


class InputError(NechainError, ValueError):
    """Data or an option that cannot be used as given."""


class ModelError(NechainError, ValueError):
    """A model that is impossible, or that cannot do what was asked of it."""


class TooLargeError(NechainError, ValueError):
    """A request past a stated limit."""


class ArchiveError(InputError):
    """An archive or a frame that is damaged or cut short."""


class NewerVersionError(InputError):
    """A file that a later release of nechain wrote."""
