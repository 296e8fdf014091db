#!/usr/bin/env -S python3 -u
"""Writes through redis-py."""

import itertools
import time
from os import environ

import redis

print("version", redis.__version__)
monitors = [(host, int(port)) for host, port in (addr.split(":") for addr in environ["MONITORS"].split(","))]
sentinel = redis.Sentinel(monitors, sentinel_kwargs={"password": environ["MONITOR_PASSWORD"] or None})
client = sentinel.master_for(environ["GROUP"], password=environ["NODE_PASSWORD"] or None)


def report(word, detail):
    print(f"{word} {time.time_ns() // 1_000_000} {detail}")


for value in itertools.count():
    try:
        client.sadd(environ["CLIENT"], value)
        report("ack", value)
    except redis.RedisError as error:
        report("error", repr(error))
    time.sleep(int(environ["INTERVAL_MS"]) / 1000)
