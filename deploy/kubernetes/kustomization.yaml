# Kafka and Qdrant are yours to provide. Credentials come from a Secret named memstream.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml, api.yaml]
images:
  - name: memstream
    newTag: 0.1.0
configMapGenerator:
  - name: memstream
    literals:
      - MEMSTREAM_URL=kafka://kafka:9092
      - MEMSTREAM_INDEX=http://qdrant:6333
      # The default counts the node's cores, not the pod's.
      - MEMSTREAM_EMBEDDER_THREADS=1
