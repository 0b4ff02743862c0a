"""The limiters that teams write by hand. Usage: python recipes.py PROTOCOL PORT"""

import pathlib
import sys
import time
import uuid

import redis

client = redis.Redis("127.0.0.1", int(sys.argv[2]), protocol=int(sys.argv[1]))
LIMIT, WINDOW = 3, 86400


def fixed_window():
    count = client.incr("fixed")
    if count == 1:
        client.expire("fixed", WINDOW)
    return count <= LIMIT


def sliding_log():
    now = time.time()
    pipeline = client.pipeline()
    pipeline.zremrangebyscore("log", 0, now - WINDOW)
    pipeline.zadd("log", {str(uuid.uuid4()): now})
    pipeline.zcard("log")
    pipeline.expire("log", WINDOW)
    return pipeline.execute()[2] <= LIMIT


def sliding_counter():
    window, elapsed = divmod(time.time(), WINDOW)
    current, previous = client.get(f"counter:{window}"), client.get(f"counter:{window - 1}")
    if int(current or 0) + int(previous or 0) * (1 - elapsed / WINDOW) >= LIMIT:
        return False
    client.pipeline().incr(f"counter:{window}").expire(f"counter:{window}", 2 * WINDOW).execute()
    return True


def optimistic_counter():
    def attempt(pipeline):
        count = int(pipeline.get("optimistic") or 0)
        pipeline.multi()
        pipeline.set("optimistic", count + 1, ex=WINDOW)
        return count < LIMIT

    return client.transaction(attempt, "optimistic", value_from_callable=True)


script = client.register_script(pathlib.Path("../../../bench/token_bucket.lua").read_text())


def token_bucket():
    return script(keys=["bucket"], args=[LIMIT, LIMIT / WINDOW, 1])[0] == 1


for recipe in fixed_window, sliding_log, sliding_counter, optimistic_counter, token_bucket:
    print(recipe.__name__, [recipe() for _ in range(LIMIT + 2)])
print(sorted((client.type(key), round(client.ttl(key) / 3600)) for key in client.scan_iter()))
