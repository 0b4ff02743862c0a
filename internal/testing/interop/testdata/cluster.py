"""Spends from 30 keys through redis-py in cluster mode, and prints what remains of each.

Its arguments are a port and, for TLS, the authority's certificate.
"""
import sys

from redis.cluster import RedisCluster

port: int = int(sys.argv[1])
authority: str | None = sys.argv[2] if len(sys.argv) > 2 else None
cluster = RedisCluster(host="127.0.0.1", port=port, ssl=authority is not None, ssl_ca_certs=authority)
replies = [cluster.execute_command("RL.FIXED", f"key{i}", 9, "1d", "FROMFIRST") for i in range(30)]
print(f"{len(cluster.get_primaries())} nodes: " + "".join(str(reply[2]) for reply in replies))
