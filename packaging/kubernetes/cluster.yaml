# Three nodes. Before the first start they need the secret jpmq-peers and a user: see docs/cluster.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: jpmq
spec:
  replicas: 3
  serviceName: jpmq-peers
  podManagementPolicy: Parallel # no node is ready until others run
  minReadySeconds: 30 # in an upgrade, time for a node to catch up before the next one stops
  selector:
    matchLabels: {app.kubernetes.io/name: jpmq}
  template:
    metadata:
      labels: {app.kubernetes.io/name: jpmq}
    spec:
      enableServiceLinks: false # they would be variables that start with JPMQ_
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: jpmq}
      containers:
        - name: jpmq
          image: jpmq # where you pushed the image
          args:
            - serve
            - --data=/var/lib/jpmq/data
            - --node=$(POD)
            - --peers=jpmq-0=jpmq-0.jpmq-peers:7671,jpmq-1=jpmq-1.jpmq-peers:7671,jpmq-2=jpmq-2.jpmq-peers:7671
            - --peer-listen=0.0.0.0:7671
            - --peer-cert=/etc/jpmq/peer.crt
            - --peer-key=/etc/jpmq/peer.key
            - --peer-ca=/etc/jpmq/peer.crt
            - --advertise=amqp://$(POD).jpmq-peers.$(NAMESPACE).svc:5672
            - --http-host=jpmq
            - --http-host=jpmq.$(NAMESPACE).svc
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: amqp, containerPort: 5672}
            - {name: http, containerPort: 8672}
            - {name: peers, containerPort: 7671}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          resources: # see Sizing in docs/operations.md
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/jpmq}
            - {name: peers, mountPath: /etc/jpmq, readOnly: true}
      volumes:
        - name: peers
          secret: {secretName: jpmq-peers}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
# Gives each node its name.
apiVersion: v1
kind: Service
metadata:
  name: jpmq-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true # nodes must find each other in order to become ready
  selector: {app.kubernetes.io/name: jpmq}
  ports:
    - {name: peers, port: 7671}
---
# Takes a client to any node that has a leader.
apiVersion: v1
kind: Service
metadata:
  name: jpmq
spec:
  selector: {app.kubernetes.io/name: jpmq}
  ports:
    - {name: amqp, port: 5672}
    - {name: http, port: 8672}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: jpmq
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: jpmq}
