# The service and its workers: kubectl apply --kustomize deploy/kubernetes
# They need the Secret `tilebook` and a PostgreSQL database. docs/guides/kubernetes.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - web.yaml
  - workers.yaml
images:
  - name: tilebook
    newName: registry.example.com/tilebook # where you have pushed the image of the root's Dockerfile
    newTag: 0.2.0
