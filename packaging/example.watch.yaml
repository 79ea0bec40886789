# Kubernetes: loads what other pods write to a volume. It needs no privileges.
# The claims `landing` and `landfs-state` and the secret `lake-credentials` are yours to make.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: landfs-orders
spec:
  replicas: 1
  strategy:
    type: Recreate # One process serves a source at a time.
  selector:
    matchLabels: {app: landfs-orders}
  template:
    metadata:
      labels: {app: landfs-orders}
    spec:
      # The producers' user: only a file's owner can tell whether it is still open.
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      terminationGracePeriodSeconds: 60
      containers:
        - name: landfs
          image: landfs # Push the image that the Containerfile builds, and name it here.
          args: [load, /data/landing, "s3://lake/bronze/orders", --watch, --state, /data/state/orders,
                 -o, "metricsAddress=0.0.0.0:9400"]
          env:
            - {name: LANDFS_STATE_HOME, value: /data/state}
          envFrom:
            - secretRef: {name: lake-credentials}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          livenessProbe:
            httpGet: {path: /health, port: 9400}
            timeoutSeconds: 10
          volumeMounts:
            - {name: landing, mountPath: /data/landing}
            - {name: state, mountPath: /data/state} # SQLite needs a block volume, not NFS.
            - {name: temporary, mountPath: /var/tmp}
      volumes:
        - {name: landing, persistentVolumeClaim: {claimName: landing}}
        - {name: state, persistentVolumeClaim: {claimName: landfs-state}}
        - {name: temporary, emptyDir: {}}
