"""The lazy names of `__init__.py`, for type checkers and editors."""

from shaftwise.classification.amda.estimator import AMDA as AMDA
from shaftwise.classification.amda.msda import MSDA as MSDA
from shaftwise.classification.kmmd import kmmd as kmmd
from shaftwise.classification.model import Model as Model
from shaftwise.classification.model import load_model as load_model
from shaftwise.classification.training import train as train
from shaftwise.classification.verdict import Verdict as Verdict
from shaftwise.errors import ShaftwiseError as ShaftwiseError
from shaftwise.errors import ShaftwiseWarning as ShaftwiseWarning
from shaftwise.evaluation.run import evaluate as evaluate
from shaftwise.io.reading import read as read
from shaftwise.machine.bearing import Bearing as Bearing
from shaftwise.phase.portraits import portrait as portrait
from shaftwise.phase.somltsa import SOMLTSA as SOMLTSA
from shaftwise.recording import Recording as Recording
from shaftwise.rotor.orbits import orbit as orbit
from shaftwise.rotor.orders import orders as orders
from shaftwise.rotor.planes import orbit_planes as orbit_planes
from shaftwise.rules.analysis import analyze as analyze
from shaftwise.speed.shaft_speed import shaft_speed as shaft_speed

__version__: str
