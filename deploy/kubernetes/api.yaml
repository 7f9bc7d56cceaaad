apiVersion: apps/v1
kind: Deployment
metadata:
  name: memstream-api
spec:
  replicas: 2
  selector:
    matchLabels: {app: memstream-api}
  template:
    metadata:
      labels: {app: memstream-api}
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
        - name: api
          image: memstream:0.1.0
          args: [serve, --host, 0.0.0.0, --metrics-port, "9464"]
          envFrom:
            - configMapRef: {name: memstream}
            - secretRef: {name: memstream, optional: true}
          env:
            - {name: MEMSTREAM_KEYS_FILE, value: /etc/memstream/keys.json}
          ports:
            - {name: http, containerPort: 8420}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop: # until the Service has stopped sending to it
              exec: {command: [sleep, "5"]}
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
            - {name: keys, mountPath: /etc/memstream, readOnly: true}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: keys
          secret: {secretName: memstream-keys}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: memstream-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: memstream-api}
---
apiVersion: v1
kind: Service
metadata:
  name: memstream-api
spec:
  selector: {app: memstream-api}
  ports:
    - {name: http, port: 8420, targetPort: http}
