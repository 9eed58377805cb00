from .history.history import History as History
from .support.errors import InputError as InputError
from .support.errors import ModelError as ModelError
from .support.errors import NechainError as NechainError
from .support.errors import TooLargeError as TooLargeError

__version__: str
from .history.graphs import Diff as Diff
from .history.shaping import Shaping as Shaping
from .history.snapshots import from_snapshots as from_snapshots
from .history.spells import from_spells as from_spells
