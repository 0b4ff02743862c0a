"""Sends one call through redis-py, whose reply may be lost.

Its arguments are single or cluster, a port, and whether to leave resending on.
"""
import contextlib
import sys

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

mode, port, resends = sys.argv[1:]
settings: dict[str, Retry] = {} if resends == "true" else {"retry": Retry(NoBackoff(), 0)}
client = (redis.RedisCluster if mode == "cluster" else redis.Redis)(host="127.0.0.1", port=int(port), **settings)
with contextlib.suppress(redis.ConnectionError):
    client.execute_command("RL.TOKEN", "k", 10, 1)
