# A master, two replicas, three monitors and a proxy on one machine. See docs/deploying.md.
# There are no passwords, so no port is published.
name: picket

x-node: &node
  build: {context: ., target: node}
  # Each server asks whom to follow, so that none starts writable.
  command:
    - sh
    - -c
    - >-
      exec docker-entrypoint.sh redis-server /etc/redis/redis.conf --replica-announce-ip "$$HOSTNAME"
      $$(picket whom mymaster "$$HOSTNAME:6379" --monitor monitor1,monitor2,monitor3)
  healthcheck:
    test: [CMD-SHELL, "redis-cli info replication | grep -Eq '^(role:master|master_link_status:up)'"]
    interval: 2s
    start_period: 30s
  restart: unless-stopped

x-monitor: &monitor
  build: {context: ., target: monitor}
  healthcheck:
    test: [CMD, picket, status, mymaster]
    interval: 5s
    start_period: 30s
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped

services:
  redis1:
    <<: *node
    hostname: redis1
    volumes: [redis1:/data, ./deploy/compose/redis.conf:/etc/redis/redis.conf:ro]
  redis2:
    <<: *node
    hostname: redis2
    volumes: [redis2:/data, ./deploy/compose/redis.conf:/etc/redis/redis.conf:ro]
  redis3:
    <<: *node
    hostname: redis3
    volumes: [redis3:/data, ./deploy/compose/redis.conf:/etc/redis/redis.conf:ro]

  monitor1:
    <<: *monitor
    command: [/etc/picket/sentinel.conf, --sentinel, announce-ip, monitor1]
    volumes: [monitor1:/var/lib/picket, ./deploy/compose/sentinel.conf:/etc/picket/sentinel.conf:ro]
  monitor2:
    <<: *monitor
    command: [/etc/picket/sentinel.conf, --sentinel, announce-ip, monitor2]
    volumes: [monitor2:/var/lib/picket, ./deploy/compose/sentinel.conf:/etc/picket/sentinel.conf:ro]
  monitor3:
    <<: *monitor
    command: [/etc/picket/sentinel.conf, --sentinel, announce-ip, monitor3]
    volumes: [monitor3:/var/lib/picket, ./deploy/compose/sentinel.conf:/etc/picket/sentinel.conf:ro]

  # Clients that know nothing of Sentinel connect to proxy:6379. The server's image has redis-cli for the check.
  proxy:
    build: {context: ., target: node}
    command: [picket, proxy, /etc/picket/proxy.yml]
    volumes: [./deploy/compose/proxy.yml:/etc/picket/proxy.yml:ro]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 30s
    user: redis
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped

volumes:
  redis1:
  redis2:
  redis3:
  monitor1:
  monitor2:
  monitor3:
