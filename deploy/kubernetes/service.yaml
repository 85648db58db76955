apiVersion: v1
kind: Service
metadata:
  name: rawgate
spec:
  selector: {app.kubernetes.io/name: rawgate}
  ports:
    - {name: http, port: 11500, targetPort: http}
