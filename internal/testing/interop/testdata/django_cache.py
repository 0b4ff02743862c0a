"""Usage: /usr/bin/python3 django_cache.py PORT

What Django's limiters do with django-redis: add a counter, raise it, and clear it.
"""

import sys

from django.conf import settings

settings.configure(CACHES={"default": {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": f"redis://127.0.0.1:{sys.argv[1]}/1"}})

from django.core.cache import cache

print(cache.add("hits", 0, 3600), cache.add("hits", 9, 3600), [cache.incr("hits") for _ in range(3)], cache.decr("hits"))
print(3500 < cache.ttl("hits") <= 3600, cache.touch("hits", 60), cache.persist("hits"), cache.ttl("hits"))
cache.set_many({"history:a": [1.5, 2.5], "history:b": []}, 60)
print(cache.get_many(["history:a", "history:b", "absent"]), sorted(cache.iter_keys("history:*")))
with cache.lock("lock", timeout=60):
    print(cache.lock("lock").acquire(blocking=False))
print(cache.delete_pattern("history:*"), cache.keys("*"))
cache.clear()
print(cache.get("hits"))
