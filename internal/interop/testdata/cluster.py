"""Spends from 30 keys through redis-py in cluster mode, and prints what remains of each."""
import sys

from redis.cluster import RedisCluster

cluster = RedisCluster(host="127.0.0.1", port=int(sys.argv[1]))
replies = [cluster.execute_command("RL.FIXED", f"key{i}", 9, "1d", "FROMFIRST") for i in range(30)]
print(f"{len(cluster.get_primaries())} nodes: " + "".join(str(reply[2]) for reply in replies))
