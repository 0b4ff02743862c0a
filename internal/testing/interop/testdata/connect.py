import sys

import redis

client = redis.Redis("127.0.0.1", int(sys.argv[1]))
assert client.info()["role"] == "master"
assert client.command()["rl.token"]["first_key_pos"] == 1
print(*client.execute_command("RL.TOKEN", "k", 10, 1.0), sep=",")
