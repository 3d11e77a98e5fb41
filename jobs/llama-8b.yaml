# A current 8B model with the default recipe, over a whole corpus. Sized for cluster.yaml.
# The model is gated: every node needs HF_TOKEN in its environment, or the token in ~/.cache/huggingface/token.
input: s3://YOUR-BUCKET/corpus/
out: s3://YOUR-BUCKET/runs/llama-8b
model: meta-llama/Llama-3.1-8B
index: wikipedia-kilt-doc

engine:
  kind: vllm

cluster:
  gpu: true
  workers: 64

tools:
  calculator:
    pool: {actors: 2, num_cpus: 1, resources: {tools: 1}}
  calendar:
    pool: {num_cpus: 1, resources: {tools: 1}}
  wikisearch:
    pool: {actors: 24, num_cpus: 1, resources: {tools: 1}}
