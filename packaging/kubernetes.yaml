# A bus of two engines, each with a volume of its own. Applications connect to busway:5672.
# It has no TLS or users, so anything that reaches the pods may use it: see docs/security.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: busway
data:
  bus.yaml: |
    bus: Shop
    insecure: true
    engines:
      busway-0: {address: busway-0.busway-engines:5672, listen: 0.0.0.0:5672, admin: 0.0.0.0:8672}
      busway-1: {address: busway-1.busway-engines:5672, listen: 0.0.0.0:5672, admin: 0.0.0.0:8672}
    clusters:
      all: [busway-0, busway-1]
    queues:
      orders: {member: all}
---
apiVersion: v1
kind: Service
metadata:
  name: busway-engines
spec:
  clusterIP: None
  publishNotReadyAddresses: true # engines must find each other while they start and drain
  selector: {app: busway}
  ports:
    - {name: amqp, port: 5672}
---
apiVersion: v1
kind: Service
metadata:
  name: busway
spec:
  selector: {app: busway}
  ports:
    - {name: amqp, port: 5672}
    - {name: admin, port: 8672}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: busway
spec:
  serviceName: busway-engines
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: busway}
  template:
    metadata:
      labels: {app: busway}
    spec:
      enableServiceLinks: false # they would set variables that start with BUSWAY_
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: busway
          image: busway:local
          env:
            - name: BUSWAY_ENGINE
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 512Mi}
          readinessProbe:
            httpGet: {path: /readyz, port: 8672}
          livenessProbe:
            httpGet: {path: /healthz, port: 8672}
            initialDelaySeconds: 30
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: bus-file, mountPath: /etc/busway}
      volumes:
        - name: bus-file
          configMap: {name: busway}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
