# `serve` for the cluster that it runs in. It needs the secret clustertop-token, and your image: see docs/deploy.md.
apiVersion: v1
kind: Namespace
metadata:
  name: clustertop
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: clustertop
  namespace: clustertop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: clustertop
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, resourcequotas, limitranges]
    verbs: [list, watch]
  # Who goes first, and whom a pod would preempt.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # Devices that DRA hands out.
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices, resourceclaims, deviceclasses, devicetaintrules]
    verbs: [list, watch]
  # The queues of Kueue and Volcano, where they are installed.
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts, localqueues, resourceflavors, workloadpriorityclasses, workloads]
    verbs: [list, watch]
  - apiGroups: [visibility.kueue.x-k8s.io]
    resources: [localqueues/pendingworkloads]
    verbs: [get]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues, podgroups]
    verbs: [list, watch]
  # Measured use, where metrics-server runs.
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: clustertop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: clustertop
subjects:
  - kind: ServiceAccount
    name: clustertop
    namespace: clustertop
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: clustertop
  namespace: clustertop
data:
  config.toml: |
    # The name in brackets is the cluster's name on the page and in every metric.
    [clusters.kubernetes]
    url = "k8s:?in_cluster=true"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: clustertop-history
  namespace: clustertop
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: clustertop
  namespace: clustertop
spec:
  replicas: 1
  # The old pod must let go of the volume before the new one can have it.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: clustertop
  template:
    metadata:
      labels:
        app.kubernetes.io/name: clustertop
    spec:
      serviceAccountName: clustertop
      # A history on a network file system takes only one host's name, and a pod's own changes at each start.
      hostname: clustertop
      # Kubernetes would otherwise set CLUSTERTOP_PORT and the like, after the Service.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        # The kubelet would otherwise make the history readable by its group at every start.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: clustertop
          image: registry.example.org/clustertop:0.1.0
          args:
            - serve
            - --config=/etc/clustertop/config.toml
            - --listen=:9780
            - --token-file=/run/secrets/clustertop/token
            - --history=/var/lib/clustertop/history.db
          env:
            # SQLite sorts in temporary files, and the root file system is read-only.
            - {name: SQLITE_TMPDIR, value: /var/lib/clustertop}
          ports:
            - name: http
              containerPort: 9780
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 15
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/clustertop, readOnly: true}
            - {name: token, mountPath: /run/secrets/clustertop, readOnly: true}
            - {name: history, mountPath: /var/lib/clustertop}
      volumes:
        - name: history
          persistentVolumeClaim:
            claimName: clustertop-history
        - name: config
          configMap:
            name: clustertop
        - name: token
          secret:
            secretName: clustertop-token
            defaultMode: 0440
---
apiVersion: v1
kind: Service
metadata:
  name: clustertop
  namespace: clustertop
  labels:
    app.kubernetes.io/name: clustertop
spec:
  selector:
    app.kubernetes.io/name: clustertop
  ports:
    - {name: http, port: 9780, targetPort: http}
