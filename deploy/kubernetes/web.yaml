apiVersion: apps/v1
kind: Deployment
metadata:
  name: tilebook-web
  labels: &labels
    app.kubernetes.io/name: tilebook
    app.kubernetes.io/component: web
spec:
  replicas: 2
  strategy:
    type: Recreate # a new release migrates the database, which the old one then cannot use
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: web
          image: tilebook
          args: [serve, --host, 0.0.0.0, --port, "8000", --no-worker]
          env:
            - name: TILEBOOK_DB
              valueFrom:
                secretKeyRef: {name: tilebook, key: database-url}
            - name: TILEBOOK_TOKEN
              valueFrom:
                secretKeyRef: {name: tilebook, key: token}
            - name: TILEBOOK_READ_TOKEN
              valueFrom:
                secretKeyRef: {name: tilebook, key: read-token}
            - name: TILEBOOK_GPU # for the requests that name none
              value: h100
          ports:
            - {name: http, containerPort: 8000}
          # /healthz needs no token. It stays 200 while the database is down, since lookups still work.
          startupProbe: # the port opens once the database is migrated and its results are loaded
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: tilebook
  labels:
    app.kubernetes.io/name: tilebook
spec:
  selector:
    app.kubernetes.io/name: tilebook
    app.kubernetes.io/component: web
  ports:
    - {name: http, port: 8000, targetPort: http}
