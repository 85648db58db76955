apiVersion: apps/v1
kind: Deployment
metadata:
  name: rawgate
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: rawgate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rawgate}
    spec:
      # The pause before SIGTERM, and then `timeout_seconds` for the open requests.
      terminationGracePeriodSeconds: 620
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rawgate}
      containers:
        - name: rawgate
          image: rawgate
          args: [serve, --config, /etc/rawgate/config.yaml]
          env:
            - name: RAWGATE_KEY
              valueFrom:
                secretKeyRef: {name: rawgate, key: key}
            - name: RAWGATE_OPERATOR_KEY
              valueFrom:
                secretKeyRef: {name: rawgate, key: operator-key}
          ports:
            - {name: http, containerPort: 11500}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 1
            failureThreshold: 60
          # A restart cannot mend a backend, so only readiness asks about it.
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 4
          lifecycle:
            # SIGTERM closes the port at once, so the Service must have dropped the pod by then.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/rawgate, readOnly: true}
      volumes:
        - name: config
          configMap: {name: rawgate}
