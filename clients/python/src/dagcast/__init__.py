"""Plans, runs and learns from workflows of Spark, pandas and ML tasks."""

from ._client import Client, Refused, ServiceError, Unavailable
from ._cluster import describe_cluster
from ._executor import TaskRun
from ._ml import Model
from ._plan import Plan, Step
from ._profile import profile
from ._run import Cancelled, Run
from ._workflow import Workflow

__all__ = [
    "Cancelled",
    "Client",
    "Model",
    "Plan",
    "Refused",
    "Run",
    "ServiceError",
    "Step",
    "TaskRun",
    "Unavailable",
    "Workflow",
    "describe_cluster",
    "profile",
]
