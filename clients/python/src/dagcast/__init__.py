"""Plans, runs and learns from workflows of Spark, pandas and ML tasks."""

from ._client import Client, Refused, ServiceError, Unavailable
from ._cluster import describe_cluster
from ._profile import profile

__all__ = [
    "Client",
    "Refused",
    "ServiceError",
    "Unavailable",
    "describe_cluster",
    "profile",
]
