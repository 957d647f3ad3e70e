# A pod tunes on the one GPU that it is given. For a mixed fleet, copy this for each GPU type, with a nodeSelector.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tilebook-worker
  labels: &labels
    app.kubernetes.io/name: tilebook
    app.kubernetes.io/component: worker
spec:
  replicas: 1
  strategy:
    type: Recreate # as for the web process, and a new pod may need the old one's GPU
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      shareProcessNamespace: true # the pause process then reaps the measuring processes of a worker that was killed
      terminationGracePeriodSeconds: 30 # time to hand its task back
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        # It serves nothing, so it has no probe. The command restarts a worker that dies, and the service hands the task
        # of one that has fallen silent to another.
        - name: worker
          image: tilebook
          args: [worker]
          env:
            - name: TILEBOOK_DB
              valueFrom:
                secretKeyRef: {name: tilebook, key: database-url}
            - name: TILEBOOK_COMPILERS # without a limit on CPUs, it would count the node's
              value: "8"
          resources:
            requests: {cpu: "8", memory: 16Gi}
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data} # compiled kernels
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
