mymaster:
  listen: 0.0.0.0:6379
  redis: true
  sentinels: [monitor1:26379, monitor2:26379, monitor3:26379]
  servers: [mymaster]
