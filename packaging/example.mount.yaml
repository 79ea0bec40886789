# Kubernetes 1.29 or later: a sidecar mounts over a folder, and the producer beside it writes into the mount.
# The claims `landing` and `landfs-state` and the secret `lake-credentials` are yours to make.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: exporter
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {app: exporter}
  template:
    metadata:
      labels: {app: exporter}
    spec:
      shareProcessNamespace: true # Otherwise landfs cannot see that a writer was killed.
      terminationGracePeriodSeconds: 120
      initContainers:
        # It starts before the producer, and stops after it.
        - name: landfs
          restartPolicy: Always
          image: landfs # Push the image that the Containerfile builds, and name it here.
          # The mount is on a folder within the volume, so that a stale one cannot keep a container from starting.
          command: [sh, -c, 'mkdir -p /data/landing/in; exec landfs "$@"', sh]
          args: [mount, /data/landing/in, "s3://lake/bronze", --foreground, --state, /data/state/in,
                 -o, "metricsAddress=0.0.0.0:9400", -o, workerUser=landfs]
          envFrom:
            - secretRef: {name: lake-credentials}
          securityContext:
            privileged: true # Kubernetes asks this for Bidirectional.
          startupProbe:
            httpGet: {path: /health, port: 9400}
            periodSeconds: 1
            failureThreshold: 120
          volumeMounts:
            - {name: landing, mountPath: /data/landing, mountPropagation: Bidirectional}
            - {name: state, mountPath: /data/state}
      containers:
        - name: producer
          image: your-legacy-program # It writes to /data/landing/in/FEED/.
          volumeMounts:
            - {name: landing, mountPath: /data/landing, mountPropagation: HostToContainer}
      volumes:
        - {name: landing, persistentVolumeClaim: {claimName: landing}}
        - {name: state, persistentVolumeClaim: {claimName: landfs-state}}
