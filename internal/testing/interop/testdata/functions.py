"""Usage: functions.py single|cluster PORT. Prints how many of five calls on each of eight keys pass a limit of three."""

import pathlib
import sys

import redis

connect = redis.RedisCluster if sys.argv[1] == "cluster" else redis.Redis
client = connect("127.0.0.1", int(sys.argv[2]), protocol=3)
library = pathlib.Path("testdata/limiter.lua").read_text()
# To a cluster, each of these goes to every node.
client.function_load(library)
client.function_delete("limiter")
client.function_load(library)
assert client.function_list()
allowed = sum(client.fcall("sliding_log", 1, f"python{i % 8}", 3, 3600)[0] for i in range(40))
assert client.fcall_ro("used", 1, "python0") == 3
print(allowed)
