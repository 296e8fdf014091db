# Three pods, each with a server and a monitor. See docs/deploying.md.
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  clusterIP: None
  # The pods must find each other before any is ready.
  publishNotReadyAddresses: true
  selector: {app: redis}
  ports:
    - {name: redis, port: 6379}
    - {name: sentinel, port: 26379}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: redis
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: redis}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
spec:
  serviceName: redis
  replicas: 3
  # No pod is ready until a majority of the monitors run.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: redis}
      containers:
        - name: redis
          image: picket-node
          imagePullPolicy: IfNotPresent
          # The password goes through standard input, to keep it off the command line.
          command:
            - sh
            - -c
            - |
              domain=redis.$NAMESPACE.svc
              follow=`picket whom mymaster "$HOSTNAME.$domain:6379" --monitor "redis-0.$domain,redis-1.$domain,redis-2.$domain"`
              exec redis-server - $follow <<END
              dir /data
              appendonly yes
              repl-backlog-size 64mb
              repl-diskless-sync-delay 0
              replica-announce-ip $HOSTNAME.$domain
              requirepass "$REDISCLI_AUTH"
              masterauth "$REDISCLI_AUTH"
              END
          env: &env
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: redis, key: password}
          readinessProbe:
            exec:
              command: [sh, -c, "redis-cli info replication | grep -Eq '^(role:master|master_link_status:up)'"]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data, subPath: redis}
        - name: picket
          image: picket-node
          imagePullPolicy: IfNotPresent
          command:
            - sh
            - -c
            - |
              domain=redis.$NAMESPACE.svc
              exec picket - <<END
              dir /var/lib/picket
              requirepass "$REDISCLI_AUTH"
              picket-http 0.0.0.0:8080
              sentinel resolve-hostnames yes
              sentinel announce-hostnames yes
              sentinel announce-ip $HOSTNAME.$domain
              sentinel monitor mymaster redis-0.$domain 6379 2
              sentinel known-replica mymaster redis-1.$domain 6379
              sentinel known-replica mymaster redis-2.$domain 6379
              sentinel down-after-milliseconds mymaster 3000
              sentinel auth-pass mymaster "$REDISCLI_AUTH"
              END
          env: *env
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          securityContext: *confined
          volumeMounts:
            - {name: data, mountPath: /var/lib/picket, subPath: picket}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
