# The paper's set-up: GPT-J, its five tools, its sampling and its thresholds, up to 25,000 calls a tool.
# Sized for cluster.yaml. Put in your own bucket: the paper read a subset of CCNet.
input: s3://YOUR-BUCKET/ccnet/
out: s3://YOUR-BUCKET/runs/paper
model: EleutherAI/gpt-j-6b
recipe: paper
index: wikipedia-kilt-doc  # pyserini's prebuilt index, which each node that needs it downloads

engine:
  kind: vllm

cluster:
  gpu: true
  workers: 64

tools:
  calculator:
    target: 25000
    cap: 25000
    pool: {actors: 2, num_cpus: 1, resources: {tools: 1}}
  calendar:
    target: 25000
    cap: 25000
    pool: {num_cpus: 1, resources: {tools: 1}}
  wikisearch:
    target: 25000
    cap: 25000
    pool: {actors: 24, num_cpus: 1, resources: {tools: 1}}
  qa:
    target: 25000
    cap: 25000
    options: {num_gpus: 0.1}  # beside each engine, on its GPU
  mt:  # NLLB's weights are for non-commercial use
    target: 25000
    cap: 25000
    options: {num_gpus: 0.1}
