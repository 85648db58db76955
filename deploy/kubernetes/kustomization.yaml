apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]
images:
  - name: rawgate
    newName: rawgate # where you pushed the image
    newTag: 0.2.0
# The map's name carries a hash, so a changed config rolls the pods.
configMapGenerator:
  - name: rawgate
    files: [config.yaml=rawgate.yaml]
