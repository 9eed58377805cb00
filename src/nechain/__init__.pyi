from .formats.memory import to_cube as to_cube
from .formats.memory import to_sparse as to_sparse
from .formats.reading import read as read
from .formats.writing import write as write
from .history.history import History as History
from .models.chain import laws as laws
from .models.chain.model import PhasedChain as PhasedChain
from .models.chain.schedule import GraphSchedule as GraphSchedule
from .models.chain.schedule import Schedule as Schedule
from .support.errors import InputError as InputError
from .support.errors import ModelError as ModelError
from .support.errors import NechainError as NechainError
from .support.errors import TooLargeError as TooLargeError
from .theory.chain import Chain as Chain
from .theory.chain import ErdosRenyiChain as ErdosRenyiChain
from .theory.chain import load_model as load_model

__version__: str
from .history.graphs import Diff as Diff
from .history.shaping import Shaping as Shaping
from .history.snapshots import from_snapshots as from_snapshots
from .history.spells import from_spells as from_spells
from .models.adaptive.model import Adaptive as Adaptive
