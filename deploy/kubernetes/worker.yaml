apiVersion: apps/v1
kind: Deployment
metadata:
  name: memstream-worker
spec:
  selector:
    matchLabels: {app: memstream-worker}
  template:
    metadata:
      labels: {app: memstream-worker}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables could be taken for MEMSTREAM_* settings
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: memstream:0.1.0
          args: [worker, --metrics-port, "9464"]
          envFrom:
            - configMapRef: {name: memstream}
            - secretRef: {name: memstream, optional: true}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/memstream}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: memstream-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: memstream-worker}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: memstream-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: memstream-worker}
  minReplicas: 2
  maxReplicas: 12 # the partition count; any more would be idle
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600 # each change pauses every partition for a rebalance
