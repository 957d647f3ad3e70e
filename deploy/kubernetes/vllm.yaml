# An example of a server on the image of deploy/vllm.Dockerfile. It is no part of the kustomization.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: qwen3-8b
  labels: &labels
    app.kubernetes.io/name: qwen3-8b
spec:
  replicas: 1
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # a Service named vllm would set VLLM_PORT, which vLLM reads as a number
      securityContext:
        runAsNonRoot: true
        runAsUser: 2000 # the image's user vllm
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: vllm
          image: registry.example.com/vllm-tilebook:0.2.0
          args: [Qwen/Qwen3-8B-FP8]
          workingDir: /home/vllm
          env:
            - {name: TILEBOOK_URL, value: "http://tilebook:8000"}
            - {name: TILEBOOK_BOOK, value: prod}
            - name: TILEBOOK_TOKEN
              valueFrom:
                secretKeyRef: {name: tilebook, key: read-token}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /health, port: http}
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: "8", memory: 32Gi}
            limits: {nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: shm, emptyDir: {medium: Memory}}
