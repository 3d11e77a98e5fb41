# KubeRay: `kubectl apply -f jobs/rayjob.yaml`. See docs/cluster.md.
# The image has Python 3.14 and this checkout at /opt/toolformer, installed with its extras. The Secret `toolformer`
# holds HF_TOKEN, the store's credentials and any MCP server's, so that they reach every pod and are no part of the job.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: toolformer
spec:
  entrypoint: python /opt/toolformer/jobs/annotate.py /opt/toolformer/jobs/llama-8b.yaml
  backoffLimit: 3  # each new attempt resumes
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    enableInTreeAutoscaling: true
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: &image YOUR-REGISTRY/toolformer-ray:0.4.0
              envFrom: &secrets
                - secretRef: {name: toolformer}
              resources:
                limits: {cpu: 4, memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        minReplicas: 0
        maxReplicas: 64
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: *image
                envFrom: *secrets
                resources:
                  limits: {cpu: 6, memory: 48Gi, nvidia.com/gpu: 1}
      - groupName: tools
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {resources: '"{\"tools\": 16}"'}
        template:
          spec:
            containers:
              - name: tools
                image: *image
                envFrom: *secrets
                resources:
                  limits: {cpu: 16, memory: 64Gi}
