from .history.history import History as History
from .support.errors import InputError as InputError
from .support.errors import ModelError as ModelError
from .support.errors import NechainError as NechainError
from .support.errors import TooLargeError as TooLargeError

__version__: str
