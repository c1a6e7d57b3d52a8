"""Plans, runs and learns from workflows of Spark, pandas and ML tasks."""

from ._calibrate import calibrate
from ._check import Estimate, check
from ._client import Client, Refused, ServiceError, Unavailable
from ._cluster import describe_cluster
from ._ml import Model
from ._observe import Observer, observe
from ._plan import Plan, Step
from ._profile import profile
from ._run import Cancelled, Run
from ._task_runner import TaskRun
from ._workflow import Workflow

__all__ = [
    "Cancelled",
    "Client",
    "Estimate",
    "Model",
    "Observer",
    "Plan",
    "Refused",
    "Run",
    "ServiceError",
    "Step",
    "TaskRun",
    "Unavailable",
    "Workflow",
    "calibrate",
    "check",
    "describe_cluster",
    "observe",
    "profile",
]
