from .cluster.blobs import make_blobs as make_blobs
from .cluster.choose import KChoice as KChoice
from .cluster.choose import choose_k as choose_k
from .cluster.kmeans import KMeans as KMeans
from .cluster.steps import assign as assign
from .cluster.steps import converged as converged
from .cluster.steps import mean_squared_distance as mean_squared_distance
from .cluster.steps import update as update
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import InputError as InputError
from .errors import NotFittedError as NotFittedError
from .files.dataset import Dataset as Dataset
from .files.reader import read as read
from .jobs.cluster import run_cluster as run_cluster
from .jobs.describe import run_describe as run_describe
from .jobs.model import Model as Model
from .jobs.model import load as load
from .jobs.model import save as save
from .jobs.predict import run_predict as run_predict
from .reduce.scaler import StandardScaler as StandardScaler

__version__: str
