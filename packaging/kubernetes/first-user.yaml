# Puts the first user on the disk of jpmq-0, before the cluster's first start. See docs/cluster.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-jpmq-0 # the StatefulSet takes over the claim of this name
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: jpmq-first-user
spec:
  restartPolicy: Never
  enableServiceLinks: false
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: jpmq
      image: jpmq # where you pushed the image
      args: [user, add, admin, --password-stdin, --data=/var/lib/jpmq/data]
      stdin: true
      stdinOnce: true
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: data, mountPath: /var/lib/jpmq}
  volumes:
    - name: data
      persistentVolumeClaim: {claimName: data-jpmq-0}
