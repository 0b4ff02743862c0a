"""Usage: python libraries.py STRATEGY PORT"""

import sys

from limits import parse, storage, strategies

store = storage.storage_from_string(f"redis://127.0.0.1:{sys.argv[2]}")
limiter = strategies.STRATEGIES[sys.argv[1]](store)
limit = parse("5/day")

print(store.check())
for cost in (1, 2, 3, 2, 1):
    print(limiter.test(limit, "user", cost=cost), limiter.hit(limit, "user", cost=cost), limiter.get_window_stats(limit, "user").remaining)
limiter.clear(limit, "user")
print(limiter.hit(limit, "user"), limiter.hit(limit, "other"))
print(store.reset())  # a script that runs KEYS, and deletes what it did not declare
print(limiter.get_window_stats(limit, "user").remaining)
