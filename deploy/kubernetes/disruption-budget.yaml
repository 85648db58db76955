apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rawgate
spec:
  maxUnavailable: 1
  # Pods that are unready because the backend is down must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: rawgate}
